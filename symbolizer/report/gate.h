/* --fail-above: decides whether the new runs are a regression. docs/comparing.md gives the rules.
 */
#pragma once

#include "report/report.h"

enum gate_verdict {
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* The inputs cannot show whether there is a regression. */
};

/* `limit` is a percentage. The verdict and its reasons become notices of the report's. */
enum gate_verdict gate_judge(const struct report *report, double limit);
