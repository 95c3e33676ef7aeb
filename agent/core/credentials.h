/* Gives up, in the service thread, the privileges that the program has given up. libc does that
 * only for its own threads. */
#pragma once

/* Takes on the ids and capabilities of thread `tid`. It makes a call only for what differs, since
 * a sandbox may kill a program that so much as sets an id to what it is. */
void credentials_follow(int tid);
