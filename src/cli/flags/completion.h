/* `tunectl --complete WORD...`, which the scripts in packaging/completions call at each Tab. The
 * words are those after the program's name, and the last is the one being typed.
 *
 * The first line of the answer says what the shell is to offer: its own "files", "folders" or
 * "programs", or the "words" that follow. Each is a line that replaces the whole last word, with a
 * description after a tab if it has one. No host is reached and no inventory script is run. */
#pragma once

#include <stdio.h>

void completion_print(int count, char **words, FILE *stream);
