/* Committed winners, as `export --format json` writes them. */
#pragma once

#define WINNERS_FORMAT "tunectl-winners"
enum { WINNERS_VERSION = 1 };
