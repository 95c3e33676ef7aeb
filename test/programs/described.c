/* Functions to describe once they are stripped. It is never run. Each string starts with the name
 * of the only function that uses it, and the functions after the first few are traps. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

const char *volatile kept;
volatile int counter;

APART void passes(const char *path)
{
	if (access(path, R_OK) != 0)
		fprintf(stderr, "passes cannot read %s\n", path);
	counter++;
}

APART void tail_calls(void)
{
	perror("tail_calls leaves through the library");
}

APART const char *returns(void)
{
	return "returns this text";
}

APART void stores(void)
{
	kept = "stores this text";
}

APART void hostile(void)
{
	perror("hostile \"</script><img src=x onerror=ran=1>\\l&]]>\n and far more than fits");
	counter++;
}

APART void many_calls(char *path)
{
	free(path);
	counter = getpid() + getppid() + (int)getuid() + (int)getgid();
}

/* Nothing else leads to it, so only a symbol would say that a function starts here. */
static void jumped_to(int number);

APART void jumps(int number)
{
	jumped_to(number * counter);
}

APART static void jumped_to(int number)
{
	printf("jumped_to has its own text %d", number);
	counter++;
}

/* Its last instruction is a call, and the next function follows at once. */
APART void never_returns(int status)
{
	_exit(status + counter);
}

APART static void pointed_to(void)
{
	perror("pointed_to has its own text");
	counter++;
}

void (*volatile pointer)(void) = pointed_to;

/* gcc reaches the table from the address of the text before it. */
static const char before_table[] = "uses_neighbour has the text before a table";
static const short table[] = { 3, 1, 4, 1, 5, 9, 2, 6 };

APART void uses_neighbour(void)
{
	kept = before_table;
}

APART void looks_up(int index)
{
	counter = table[index];
	sync();
	counter++;
}

static const unsigned char printable_table[] = { 80, 80, 80, 80, 97, 98, 99, 80, 80, 80, 0, 7 };

APART void passes_table(void)
{
	counter = (int)write(1, printable_table, sizeof(printable_table));
}

int main(int argc, char **argv)
{
	passes(argv[1]);
	tail_calls();
	kept = returns();
	stores();
	hostile();
	many_calls(argv[2]);
	jumps(argc);
	uses_neighbour();
	looks_up(argc);
	passes_table();
	never_returns(argc);
}
