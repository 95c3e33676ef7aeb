// Threads, iostreams, exceptions and statics, with no leak unless there is an argument.
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

struct Counted {
	~Counted()
	{
		sink++;
	}
	double value;
};

static std::map<int, std::string> table;
static std::mutex table_lock;
static thread_local std::vector<std::string> lines;
static Counted *volatile none;
static std::vector<std::string> *volatile never_deleted;

static void work(int id)
{
	for (int i = 0; i < 50; i++) {
		std::ostringstream text;

		try {
			text << "a line that is too long to be stored in place " << id << ' '
			     << i * 0.5;
			throw std::runtime_error(text.str());
		} catch (const std::exception &error) {
			lines.emplace_back(error.what());
		}
	}

	std::lock_guard<std::mutex> held(table_lock);

	table[id] = lines.back();
}

NOINLINE static void lose_vector()
{
	never_deleted = new std::vector<std::string>(3, std::string(99, 'x'));
	never_deleted = nullptr;
}

int main(int argc, char **)
{
	std::ios::sync_with_stdio(false);
	if (argc > 1)
		lose_vector();
	never_deleted = new std::vector<std::string>(2, std::string(200, 'y'));
	none = new Counted[0];

	std::vector<std::thread> threads;

	for (int id = 0; id < 4; id++)
		threads.emplace_back(work, id);
	for (auto &thread : threads)
		thread.join();
	std::thread([] {
		work(4);
		std::this_thread::sleep_for(std::chrono::hours(1));
	}).detach();
	for (bool waiting = true; waiting; std::this_thread::yield()) {
		std::lock_guard<std::mutex> held(table_lock);

		waiting = table.size() < 5;
	}
	std::ofstream("/dev/null") << table[0];
	std::cout << table.size() << std::endl;
}
