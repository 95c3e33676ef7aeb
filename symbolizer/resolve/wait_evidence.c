#include "resolve/wait_evidence.h"

#include <string.h>

#include "base/text.h"
#include "shared/kallsyms.h"

/* `names` is as for kallsyms_matches_any(). The first row that matches counts. */
struct sign {
	enum wait_kind kind;
	const char *names;
};

static const struct sign kernel_signs[] = {
	{ WAIT_KIND_PAGE_FAULT,
	  "handle_mm_fault\0__handle_mm_fault\0do_page_fault\0do_translation_fault\0"
	  "do_user_addr_fault\0exc_page_fault\0asm_exc_page_fault\0do_DataAbort\0"
	  "do_PrefetchAbort\0do_mem_abort\0filemap_fault\0do_swap_page\0__do_fault\0"
	  "handle_userfault\0" },
	{ WAIT_KIND_STOPPED, "do_signal_stop\0ptrace_stop\0do_jobctl_trap\0do_freezer_trap\0"
			     "__refrigerator\0" },
	{ WAIT_KIND_FUTEX, "futex_wait*\0__futex_wait\0" },
	{ WAIT_KIND_LOCK,
	  "futex_lock_pi\0fcntl_setlk*\0locks_lock_inode_wait\0flock_lock_inode_wait\0"
	  "do_lock_file_wait\0" },
	{ WAIT_KIND_CONDITION, "do_semtimedop\0__do_semtimedop\0eventfd_read\0eventfd_write\0" },
	{ WAIT_KIND_SLEEP, "do_nanosleep\0hrtimer_nanosleep*\0common_nsleep*\0timerfd_read*\0"
			   "do_cpu_nanosleep\0alarm_timer_nsleep*\0" },
	{ WAIT_KIND_JOIN, "do_wait\0kernel_wait4\0kernel_waitid\0wait_for_vfork_done\0" },
	{ WAIT_KIND_SIGNAL, "do_sigtimedwait\0sigsuspend\0signalfd_read*\0signalfd_dequeue\0" },
	{ WAIT_KIND_NETWORK,
	  "pipe_read\0pipe_write\0pipe_wait*\0anon_pipe_*\0fifo_open\0fifo_pipe_*\0"
	  "wait_for_partner\0sock_read_iter\0sock_write_iter\0sock_recvmsg\0sock_sendmsg\0"
	  "sk_wait_data\0sk_stream_wait_*\0sock_alloc_send_pskb\0__skb_wait_for_more_packets\0"
	  "unix_stream_*\0unix_dgram_*\0unix_wait_for_peer\0unix_accept\0inet_csk_accept\0"
	  "tcp_recvmsg*\0tcp_sendmsg*\0__inet_stream_connect\0do_select\0core_sys_select\0"
	  "do_sys_poll\0do_poll\0do_restart_poll\0poll_schedule_timeout\0ep_poll\0do_epoll_wait\0"
	  "do_epoll_pwait\0do_msgrcv\0do_msgsnd\0do_mq_timed*\0" },
	{ WAIT_KIND_DEVICE,
	  "tty_read\0tty_write\0file_tty_write\0n_tty_*\0tty_wait_until_sent\0tty_ioctl\0"
	  "evdev_read\0i2c_transfer\0i2c_smbus_xfer\0i2cdev_*\0spidev_*\0snd_pcm_*\0v4l2_*\0"
	  "drm_ioctl\0drm_read\0usbdev_*\0gpio_*\0random_read*\0uio_read\0devkmsg_read\0" },
	{ WAIT_KIND_DISK,
	  "io_schedule*\0vfs_fsync*\0do_fsync\0ksys_sync\0sync_filesystem\0sync_inodes_sb\0"
	  "folio_wait_bit*\0folio_wait_writeback*\0wait_on_page_bit*\0__folio_lock*\0"
	  "__lock_page*\0__wait_on_buffer\0__lock_buffer\0submit_bio*\0blkdev_*\0blk_mq_*\0"
	  "filemap_*\0__filemap_*\0generic_file_*\0generic_perform_write\0balance_dirty_pages*\0"
	  "file_write_and_wait*\0wb_wait_for_completion\0iomap_*\0netfs_*\0jbd2_*\0ext2_*\0"
	  "ext4_*\0__ext4_*\0f2fs_*\0btrfs_*\0xfs_*\0fat_*\0vfat_*\0exfat_*\0squashfs_*\0"
	  "erofs_*\0z_erofs_*\0ubifs_*\0ubi_leb_*\0jffs2_*\0yaffs_*\0mtd_read*\0mtd_write*\0"
	  "v9fs_*\0p9_client_*\0p9_virtio_*\0nfs_*\0nfs3_*\0nfs4_*\0rpc_wait_bit_killable\0"
	  "cifs_*\0ceph_*\0fuse_simple_request\0__fuse_simple_request\0fuse_file_*\0"
	  "request_wait_answer\0" },
};

/* A name is tried as it is, and without its leading underscores and glibc's prefix GI_. */
static const struct sign user_signs[] = {
	{ WAIT_KIND_CONDITION,
	  "pthread_cond_*\0cnd_wait\0cnd_timedwait\0sem_wait\0sem_timedwait*\0sem_clockwait*\0"
	  "new_sem_wait*\0pthread_barrier_wait\0std::condition_variable*\0"
	  "std::_V2::condition_variable_any*\0std::__1::condition_variable*\0"
	  "std::__atomic_futex_unsigned*\0std::__atomic_semaphore*\0std::__atomic_wait*\0"
	  "g_cond_wait*\0QWaitCondition::wait\0*Condvar::wait\0*Condvar::wait_timeout\0"
	  "*Condvar::wait_optional_timeout\0*Condvar::wait_until_internal\0*Parker::park\0"
	  "*Parker::park_timeout\0std::thread::park*\0" },
	{ WAIT_KIND_JOIN, "pthread_join\0pthread_clockjoin*\0pthread_timedjoin*\0thrd_join\0"
			  "std::thread::join\0std::__1::thread::join\0" },
	{ WAIT_KIND_LOCK,
	  "pthread_mutex_*\0pthread_rwlock_*\0lll_lock_wait*\0lll_mutex_lock*\0lll_timedlock_wait\0"
	  "lll_robust_lock_wait\0futex_lock_pi*\0mtx_lock\0mtx_timedlock\0flockfile\0IO_flockfile\0"
	  "cxa_guard_acquire\0std::mutex::lock\0std::__1::mutex::lock\0"
	  "g_mutex_lock*\0g_rw_lock_*\0QBasicMutex::lock*\0QMutex::lock*\0*Mutex::lock_contended\0"
	  "*RwLock::read_contended\0*RwLock::write_contended\0*RawMutex::lock_slow\0"
	  "*RawRwLock::lock_exclusive_slow\0*RawRwLock::lock_shared_slow\0" },
};

/* These follow "runtime.". In any other name, a dot begins a compiler's suffix. */
static const struct sign go_signs[] = {
	{ WAIT_KIND_CONDITION, "notesleep\0notetsleep*\0" },
	{ WAIT_KIND_LOCK, "lock\0lock2\0" },
};

/* musl's own locks, in malloc and stdio. Without their underscores these names could be anyone's.
 */
static const char musl_locks[] = "__lock\0__lockfile\0__tl_lock\0";

static const struct sign call_signs[] = {
	{ WAIT_KIND_FUTEX, "futex*\0" },
	{ WAIT_KIND_LOCK, "flock\0" },
	{ WAIT_KIND_CONDITION, "semop\0semtimedop*\0" },
	{ WAIT_KIND_SLEEP, "nanosleep\0clock_nanosleep*\0" },
	{ WAIT_KIND_JOIN, "wait4\0waitid\0waitpid\0vfork\0" },
	{ WAIT_KIND_SIGNAL, "pause\0sigsuspend\0rt_sigsuspend\0rt_sigtimedwait*\0" },
	{ WAIT_KIND_NETWORK, "accept*\0connect\0recv*\0send\0sendto\0sendmsg\0sendmmsg\0poll\0"
			     "ppoll*\0select\0_newselect\0pselect6*\0epoll_wait\0epoll_pwait*\0"
			     "msgrcv\0msgsnd\0mq_timed*\0" },
	{ WAIT_KIND_DISK, "fsync\0fdatasync\0sync\0syncfs\0msync\0*sync_file_range\0"
			  "sync_file_range2\0" },
};

static bool matches(const char *name, const char *names)
{
	return kallsyms_matches_any((struct wire_bytes){ (const uint8_t *)name, strlen(name) },
				    names);
}

static enum wait_kind look_up(const struct sign *signs, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (matches(name, signs[i].names))
			return signs[i].kind;
	return WAIT_KIND_UNKNOWN;
}

bool evidence_is_scheduler(const char *name)
{
	return matches(name, "__schedule\0schedule\0schedule_timeout*\0schedule_hrtimeout*\0"
			     "schedule_preempt_disabled\0preempt_schedule*\0__cond_resched*\0"
			     "_cond_resched\0context_switch\0prepare_task_switch\0"
			     "finish_task_switch\0__switch_to\0*perf_event_task_sched_out\0");
}

bool evidence_is_call_entry(const char *name)
{
	return evidence_call_in(name).size ||
	       matches(name, "*ret_fast_syscall\0__sys_trace_return*\0el0_svc*\0do_el0_svc*\0"
			     "invoke_syscall\0do_syscall_64\0entry_SYSCALL_64*\0");
}

bool evidence_is_other_entry(const char *name)
{
	return matches(name, "__irq_usr\0__dabt_usr\0__pabt_usr\0__und_usr\0ret_from_exception\0"
			     "el0_da\0el0_ia\0el0_irq*\0el0_interrupt\0el0t_64_irq*\0el0t_32_irq*\0"
			     "asm_exc_*\0asm_sysvec_*\0asm_common_interrupt\0");
}

struct bytes evidence_call_in(const char *name)
{
	static const char *const prefixes[] = {
		"sys_",       "SyS_",         "__se_sys_",           "__do_sys_",
		"__x64_sys_", "__arm64_sys_", "__arm64_compat_sys_",
	};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (!starts_with(name, prefixes[i]))
			continue;

		const char *call = name + strlen(prefixes[i]), *old_time = strstr(call, "_time32");

		return (struct bytes){ (const uint8_t *)call,
				       old_time ? (size_t)(old_time - call) : strcspn(call, ".") };
	}
	return (struct bytes){ 0 };
}

enum wait_kind evidence_of_kernel_function(const char *name)
{
	return look_up(kernel_signs, COUNT_OF(kernel_signs), name);
}

enum wait_kind evidence_of_user_function(const char *name)
{
	if (starts_with(name, "runtime."))
		return look_up(go_signs, COUNT_OF(go_signs), name + strlen("runtime."));
	if (matches(name, musl_locks))
		return WAIT_KIND_LOCK;
	name += strspn(name, "_");
	if (starts_with(name, "GI_"))
		name += 2 + strspn(name + 2, "_");
	return look_up(user_signs, COUNT_OF(user_signs), name);
}

enum wait_kind evidence_of_call(const char *call)
{
	return look_up(call_signs, COUNT_OF(call_signs), call);
}

bool evidence_takes_descriptor(const char *call)
{
	return matches(call, "read\0readv\0pread64\0preadv*\0write\0writev\0pwrite64\0pwritev*\0"
			     "ioctl\0close\0getdents*\0ftruncate*\0fallocate\0fstat\0fstat64\0");
}

bool evidence_is_empty_poll(const char *call, uint32_t flags)
{
	return (flags & WAIT_FIRST_ARGUMENT_IS_ZERO &&
		matches(call, "select\0_newselect\0pselect6*\0poll\0ppoll*\0")) ||
	       (flags & WAIT_SECOND_ARGUMENT_IS_ZERO && matches(call, "poll\0ppoll*\0"));
}
