/* The text of --help, which is made from the table of flags. */
#pragma once

void flag_help_print(void);
