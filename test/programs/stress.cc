// What makes in-process unwinders crash or hang.
#include <dlfcn.h>
#include <gperftools/profiler.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

static std::atomic<bool> stopping;

NOINLINE static void thrower(int depth)
{
	std::string held(40, 'x');

	if (!depth)
		throw std::runtime_error(held);
	thrower(depth - 1);
	KEEP_FRAME();
}

NOINLINE static void throw_and_catch()
{
	try {
		thrower(5);
	} catch (const std::exception &error) {
		sink = strlen(error.what());
	}
}

NOINLINE static void format_and_insert()
{
	std::map<std::string, double> table;

	for (int i = 0; i < 100; i++) {
		std::ostringstream text;

		text << i * 31 << ' ' << std::cos(i);
		table[text.str()] += i;
	}
}

static void allocate()
{
	std::vector<std::vector<char>> blocks;

	for (size_t size = 1; size < 400000; size *= 3)
		blocks.emplace_back(size);
}

static void list_libraries()
{
	dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
}

template <typename Work> static std::thread repeat(Work work)
{
	return std::thread([work] {
		while (!stopping)
			work();
	});
}

static void finish(std::vector<std::thread> &threads)
{
	stopping = true;
	for (std::thread &thread : threads)
		thread.join();
}

static void everything(char **arguments)
{
	const char *plugin = arguments[1];
	std::vector<std::thread> threads;

	for (auto work : { throw_and_catch, format_and_insert, allocate, list_libraries })
		threads.push_back(repeat(work));
	threads.push_back(repeat([plugin] {
		void *library = dlopen(plugin, RTLD_NOW);

		CHECK(library);
		reinterpret_cast<void (*)(double)>(dlsym(library, "plugin_run"))(0.0002);
		dlclose(library);
	}));
	while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < strtod(*arguments, nullptr))
		usleep(20000);
	finish(threads);
}

static void ordinary(char **arguments)
{
	while (in_time(strtod(*arguments, nullptr))) {
		format_and_insert();
		for (int i = 0; i < 10; i++)
			throw_and_catch();
	}
}

// With a name, by call. With none, by the toggle signal.
static void cycles(char **arguments)
{
	std::vector<std::thread> threads;
	auto gently = [] {
		allocate();
		usleep(300);
	};

	threads.push_back(repeat(gently));
	threads.push_back(repeat(gently));
	for (long i = 0; i < strtol(*arguments, nullptr, 10); i++) {
		if (arguments[1]) {
			CHECK(ProfilerStart((arguments[1] + ("." + std::to_string(i))).c_str()));
			ProfilerStop();
		} else {
			raise(SIGUSR2);
			raise(SIGUSR2);
			ProfilerFlush();
		}
	}
	finish(threads);
}

RUN_CASES(CASE(everything), CASE(ordinary), CASE(cycles))
