/* The service thread's workarounds for qemu-user. On a real kernel, none of them has any effect.
 *
 * qemu-user 7 aborts a forked child that starts a thread, if the parent had several. So there, the
 * service thread leaves for the moment of a fork. If the program has threads of its own, that does
 * not help, and its child is "threadless": it has no service thread, and takes the steps itself, in
 * the signal handler. */
#pragma once

#include "core/mailbox.h"

/* Whether the program runs under qemu-user. Known once the service thread has been started. */
bool emulation_is_active(void);

/* Starts the service thread with machine_clone. qemu refuses `flags` that lack CLONE_FILES, which
 * is how it is detected. The thread is then started with that flag too. */
long emulation_clone(unsigned long flags, struct mailbox *mailbox, void (*run)(void));

/* The new thread calls the first before it closes the program's descriptors, and the second after.
 * The first returns 0 or a negative errno. */
long emulation_unshare_descriptors(void);
void emulation_reserve_descriptors(void);

/* Decides whether the child of the coming fork can have a service thread. */
bool emulation_child_may_have_thread(const struct mailbox *mailbox);

/* Waits until qemu no longer counts a thread that has ended. */
void emulation_wait_until_gone(long pid, int tid);

/* Makes the child threadless, if that was the decision. */
void emulation_after_fork_in_child(struct mailbox *mailbox);

bool emulation_is_threadless(void);

/* In a threadless process, each of these takes a step on the calling thread: the first to answer
 * a request, the second if the service is running, and the third if a step is also due. Elsewhere
 * they do nothing. The last two are for signal handlers. */
void emulation_serve(void);
void emulation_wake(void);
void emulation_poll(void);
