/* Built into one program twice, under two file names, with ENTRY set. */
static volatile int sink;

__attribute__((noinline)) static void helper(void)
{
	sink = __LINE__;
}

void ENTRY(void)
{
	helper();
	sink = 0;
}
