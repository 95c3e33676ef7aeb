// Ordinary C++ with containers, streams and virtual calls. It calls `traced` for single-stepping,
// and with an argument goes on for that many seconds.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

#include "common.h"

struct Stage {
	virtual ~Stage() = default;
	virtual void run(std::vector<double> &values) = 0;
};

struct Sorter : Stage {
	void run(std::vector<double> &values) override
	{
		std::stable_sort(values.begin(), values.end(), std::greater<double>());
	}
};

struct Indexer : Stage {
	void run(std::vector<double> &values) override
	{
		std::map<std::string, double> index;

		for (size_t i = 0; i < values.size(); i += 16) {
			std::ostringstream key;

			key << values[i];
			index[key.str()] += values[i];
		}
		sink = index.size();
	}
};

NOINLINE static void process(size_t count)
{
	std::vector<std::unique_ptr<Stage>> stages;
	std::vector<double> values(count);
	unsigned seed = 1;

	stages.emplace_back(new Sorter);
	stages.emplace_back(new Indexer);
	std::generate(values.begin(), values.end(), [&] { return (seed *= 69069) % 9973 / 7.0; });
	for (auto &stage : stages)
		stage->run(values);
}

extern "C" NOINLINE void traced()
{
	process(9);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	process(9); // Binds the library's calls, which would take most of the steps.
	print_maps();
	traced();
	while (argc > 1 && seconds_on(CLOCK_PROCESS_CPUTIME_ID) < strtod(argv[1], nullptr))
		process(3000);
	return 0;
}
