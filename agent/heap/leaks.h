/* The leak check at exit: its verdict, its file and its lines. */
#pragma once

#include <stdbool.h>

/* While realloc moves a block, it is in no table, and the blocks that only it points to would seem
 * lost. So a move is noted with 1, under the lock, and with -1 at its end. The check waits for the
 * moves, and no move begins during the check. */
void leaks_note_move(int change);

/* These enclose the time in which a thread decides whether it has a block to move. The first is
 * called without the lock, and waits if the check has begun. */
void leaks_announce_move(void);
void leaks_end_announcement(void);

/* Waits until no block is moving. Call it without the lock. */
void leaks_prepare(void);

/* Under the lock, once. It leaves the blocks' table fit only for clearing. True if there are
 * leaks. */
bool leaks_check(void);
