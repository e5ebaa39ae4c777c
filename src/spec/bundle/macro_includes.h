/* The headers that `#include MACRO` may name. They must travel and count in the problem's hash,
 * which every machine works out alike, with a compiler or without. So the macros are expanded here,
 * in every way that their definitions allow, whatever #if those stand under. */
#pragma once

#include "csource/ctext.h"
#include "model/problem/problem.h"

/* For each name an array of definitions, each as it follows the name: "(x) #x", or " 1". It starts
 * with the macros that the spec gives: parameters, `defines`, and -D in `flags`. */
json_t *macro_table_new(const struct problem *problem);
void macro_table_read(json_t *table, const char *text); /* adds its #define lines */

bool macro_includes_exist(const char *text);
/* As ctext_includes(), for the #include lines that name no file outright. */
struct cinclude *macro_includes_of(const json_t *table, const char *text, size_t *count);
