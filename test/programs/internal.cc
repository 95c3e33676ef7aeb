/* Functions with internal linkage, which GCC describes with no mangled name. */
static volatile unsigned sink;

namespace
{
struct Encoder {
	void run()
	{
		sink = sink * 3;
	}
};

struct Decoder {
	void run();
};

void Decoder::run()
{
	sink = sink * 5;
}
} // namespace

namespace codec
{
template <int factor> static void scale()
{
	sink = sink * factor;
}
} // namespace codec

int main(int count, char **)
{
	struct Local {
		static void run()
		{
			sink = sink * 9;
		}
	};

	Encoder().run();
	Decoder().run();
	codec::scale<7>();
	Local::run();
	[] { sink = sink * 11; }();
	for (int i = 0; i < count; i++)
		[] { sink = sink * 13; }();
}
