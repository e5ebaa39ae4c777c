/* A parameter or a define as source text, alike for tuning and for exports. */
#pragma once

#include "model/plan/plan.h"

const char *plan_symbol_text(const struct plan_symbol *symbol, bool in_c); /* C has no `true` */
void plan_symbol_write(struct buf *into, const struct plan_symbol *symbol, bool in_c);
