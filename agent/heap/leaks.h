/* The leak check at exit: its verdict, its file and its lines. */
#pragma once

#include <stdbool.h>

/* Once, at load time. */
void leaks_init(void);

/* While realloc moves a block, it is in no table, and what only it points to would seem lost. So
 * moves are counted, with 1 under the lock and then -1, and none begins during the check. */
void leaks_note_move(int change);
void leaks_wait_if_checking(void);

/* Waits until no block is moving. Without the guard. */
void leaks_prepare(void);

/* Under the lock, once. It leaves the blocks' table fit only for clearing. True if there are
 * leaks. */
bool leaks_check(void);
