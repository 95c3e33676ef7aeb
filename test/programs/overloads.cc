// Names that are easy to mix up.
#include <string>

#define KEPT __attribute__((noinline, used))

namespace control
{

KEPT int digest(int number)
{
	return number * 31;
}

KEPT int digest(const std::string &text)
{
	return text[0];
}

template <typename Number> KEPT Number smooth(const Number *values)
{
	return values[0] + values[1];
}

template int smooth(const int *);
template float smooth(const float *);

struct Gain {
	int value;

	KEPT bool operator<(const Gain &other) const
	{
		return value < other.value;
	}

	KEPT std::string describe() const
	{
		return std::string(value, '*');
	}
};

} // namespace control

extern "C" void left(), right();

int main()
{
	left();
	right();
}
