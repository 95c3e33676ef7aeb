// Dies of an exception that nothing catches.
#include <stdexcept>
#include <string>

#define KEPT __attribute__((noinline, noipa))

static volatile bool never;

namespace config
{
KEPT void parse(const std::string &text)
{
	if (!never)
		throw std::runtime_error(text);
}

KEPT void load()
{
	parse(std::string(100, 'x'));
}
} // namespace config

int main()
{
	config::load();
	return 0;
}
