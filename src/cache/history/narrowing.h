#pragma once

#include "cache/history/history.h"
#include "cache/writer.h"
