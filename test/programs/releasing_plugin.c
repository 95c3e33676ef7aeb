/* A library that frees what the program has allocated. */
#include <stdlib.h>

void plugin_release(void *block)
{
	free(block);
}
