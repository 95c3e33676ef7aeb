/* --fail-above: decides whether the new runs are a regression. docs/comparing.md gives the rules.
 */
#pragma once

#include "report/report.h"

enum gate_verdict {
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* The inputs cannot show whether there is a regression. */
};

/* Its limit is the option `fail_above`. The verdict and its reasons become the report's notices. */
enum gate_verdict gate_judge(const struct report *report);
