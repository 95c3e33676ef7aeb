// Ordinary C++ with containers, streams and virtual calls. The argument is the time in seconds.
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

int main(int argc, char **argv)
{
	std::vector<std::unique_ptr<Stage>> stages;

	stages.emplace_back(new Sorter);
	stages.emplace_back(new Indexer);
	while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < strtod(argv[1], nullptr)) {
		std::vector<double> values(3000);
		unsigned seed = 1;

		std::generate(values.begin(), values.end(),
			      [&] { return (seed *= 69069) % 9973 / 7.0; });
		for (auto &stage : stages)
			stage->run(values);
	}
	return 0;
}
