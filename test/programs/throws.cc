// Dies of an exception that nothing catches, or with an argument of one that meets noexcept.
#include <string>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noinline, noipa))
#endif

static volatile bool never;
static const std::string text;

// NOLINTBEGIN(bugprone-exception-escape)
namespace config
{
KEPT void parse(const std::string &what)
{
	if (!never)
		throw what.size();
}

KEPT void load()
{
	parse(std::string(100, 'x'));
}

KEPT void promise() noexcept
{
	parse(text);
	never = false;
}
} // namespace config

int main(int count, char **)
{
	try {
		if (count > 1)
			config::promise();
	} catch (...) {
		return 1;
	}
	config::load();
	return 0;
}
// NOLINTEND(bugprone-exception-escape)
