/* Linked with --gc-sections, the DWARF of `dropped` stays behind, over the addresses from 0. */
static volatile int sink;

#define TEN(statement)                                                                             \
	statement statement statement statement statement statement statement statement statement  \
		statement

static inline __attribute__((always_inline)) void dropped_helper(int x)
{
	sink = sink * x + 1;
}

void dropped(int x)
{
	volatile char frame[400];

	TEN(TEN(TEN(dropped_helper(x + frame[x]);)))
}
