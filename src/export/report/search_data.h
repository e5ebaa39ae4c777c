/* One search as the page's script reads it. Trials are columns, so that very many stay small:
 *
 *   "params"   [{name, values, column}]: texts, and for each trial an index into them or -1
 *   "status"   for each trial, an index into "statuses"; "message" likewise, into "messages"
 *   "time_ms", "at", "samples", "pruned"   for each trial; "at" counts seconds from "began"
 *
 * Values are texts because JavaScript would round long integers. */
#pragma once

#include "cache/catalog/catalog.h"

MUST_USE bool search_data_make(const struct catalog_item *item, json_t **out, struct error *err);
