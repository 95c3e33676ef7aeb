/* Text for the board's shell. */
#pragma once

#include "base/pool.h"

/* The functions of board.sh. */
extern const char script_functions[];

/* One word that stands for exactly `text`, on one line. */
const char *script_word(struct pool *pool, const char *text);

/* The same for each of `words`, with spaces between them. */
const char *script_words(struct pool *pool, string_list words);

/* One word that makes printf print exactly `bytes`. The caller frees it. */
char *script_printf_format(struct bytes bytes);

/* A command for the user to read and paste. It has quotes only where they are needed. */
const char *script_for_user(struct pool *pool, string_list words);
