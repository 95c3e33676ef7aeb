/* How execution gets to an instruction. */
#pragma once

/* From the weakest tie to the strongest. */
enum reach {
	REACH_NONE,
	REACH_BY_JUMP, /* It may be a tail call's target. */
	REACH_ONWARD,  /* From the instruction before, or by a conditional branch. */
};
