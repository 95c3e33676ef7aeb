// Everyday C++: containers, algorithms, lambdas and operators, under a few functions of our own.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#define KEPT __attribute__((noinline))

namespace warehouse
{
namespace inventory
{

struct Item {
	std::string name;
	int count;
};

struct ByName {
	KEPT bool operator()(const Item &left, const Item &right) const
	{
		return left.name < right.name;
	}
};

struct Handle {
	std::shared_ptr<Item> item;

	KEPT std::shared_ptr<Item> operator->() const
	{
		return item;
	}
};

KEPT std::ostream &operator<<(std::ostream &out, const Item &item)
{
	return out << item.name << ' ' << item.count << '\n';
}

template <typename Number>
KEPT Number weigh(const std::vector<Item> &items, const std::string &prefix, Number factor,
		  const std::function<Number(int)> &price)
{
	Number sum = 0;

	for (const Item &item : items)
		sum += item.name.find(prefix) == 0 ? factor * price(item.count) : 0;
	return sum;
}

} // namespace inventory
} // namespace warehouse

namespace
{

using namespace warehouse::inventory;

KEPT std::vector<Item> stock(int count)
{
	std::vector<Item> items;

	for (int i = 0; i < count; i++)
		items.push_back({ "item " + std::to_string(i * 7919 % count), i });
	return items;
}

KEPT size_t größe(const std::vector<Item> &items)
{
	std::ostringstream text;

	for (const Item &item : items)
		text << item;
	return text.str().size();
}

KEPT size_t index(const std::vector<Item> &items, const std::string &prefix, size_t start)
{
	std::map<std::string, Handle> ordered;
	std::unordered_map<std::string, int> counts;

	std::for_each(items.begin(), items.end(), [&](const Item &item) KEPT {
		ordered[prefix + item.name] = { std::make_shared<Item>(item) };
	});
	for (const auto &entry : ordered)
		counts[entry.first] += entry.second->count;
	return start + counts.size();
}

} // namespace

int main()
{
	double sum = 0;

	for (int round = 0; round < 12; round++) {
		std::vector<Item> items = stock(4000);

		std::sort(items.begin(), items.end(), ByName());
		sum += größe(items) + index(items, "shelf ", round);
		for (int i = 0; i < 8; i++)
			sum += weigh<float>(items, "item", 2,
					    [](int count) { return static_cast<float>(count); }) +
			       weigh<double>(items, "item", 2,
					     [](int count) { return count * 0.25; });
	}
	std::printf("%g\n", sum);
}
