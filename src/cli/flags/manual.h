/* `tunectl --manual`: the page tunectl(1), which is manual.man with the commands' tables filled
 * in. */
#pragma once

#include <stdio.h>

void manual_print(FILE *stream);
