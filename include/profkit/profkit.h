/* All of libprofkit. Start with base.h for the conventions. */
#ifndef PROFKIT_PROFKIT_H
#define PROFKIT_PROFKIT_H

#include "profkit/analysis.h"
#include "profkit/annotate.h"
#include "profkit/base.h"
#include "profkit/check.h"
#include "profkit/contexts.h"
#include "profkit/correlate.h"
#include "profkit/coverage.h"
#include "profkit/coverage_lines.h"
#include "profkit/gen.h"
#include "profkit/instr.h"
#include "profkit/mangling.h"
#include "profkit/match.h"
#include "profkit/memprof.h"
#include "profkit/merge.h"
#include "profkit/names.h"
#include "profkit/order.h"
#include "profkit/overlap.h"
#include "profkit/pipeline.h"
#include "profkit/prefetch.h"
#include "profkit/repair.h"
#include "profkit/sample.h"
#include "profkit/supplement.h"

#endif
