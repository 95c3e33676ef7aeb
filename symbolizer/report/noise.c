#include "report/noise.h"

#include <math.h>

#include "base/memory.h"

/* From so many samples or degrees of freedom on, the normal distribution is as good. */
#define MANY 1e6
#define MAX_TERMS 2000
#define ROUNDING 1e-13 /* Sums of the same values in another order differ by this share. */
#define TINY 1e-300
#define MAX_DOUBLINGS 64
#define HALVINGS 40

struct pair {
	struct observation from, to;
};

static double not_zero(double value)
{
	return fabs(value) < TINY ? TINY : value;
}

/* The regularized incomplete beta function, by the continued fraction of DLMF 8.17.22. */
static double incomplete_beta(double x, double a, double b)
{
	if (x <= 0 || x >= 1)
		return x >= 1;

	/* The fraction converges quickly only below the mean. */
	const bool is_mirrored = x > (a + 1) / (a + b + 2);
	const double y = is_mirrored ? 1 - x : x, p = is_mirrored ? b : a, q = is_mirrored ? a : b;
	double fraction = 1, c = 1, d = 0;

	for (int term = 1; term < MAX_TERMS; term++) {
		const double m = floor(term / 2.0);
		const double numerator = term % 2 ? -(p + m) * (p + q + m) : m * (q - m);
		const double part = numerator * y / ((p + term - 1) * (p + term));

		d = 1 / not_zero(1 + part * d);
		c = not_zero(1 + part / c);
		fraction *= c * d;
		if (fabs(c * d - 1) < 1e-12)
			break;
	}

	const double value =
		exp(lgamma(p + q) - lgamma(p) - lgamma(q) + p * log(y) + q * log1p(-y)) /
		(p * fraction);

	return is_mirrored ? 1 - value : value;
}

static double normal_tail(double z)
{
	return erfc(z / M_SQRT2) / 2;
}

static double student_tail(double t, double freedom)
{
	if (freedom > MANY)
		return normal_tail(t);
	return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5) / 2;
}

/* The variance that sampling gives to the difference of the levels, if both are really the same. */
static double sampling_variance(const struct observation *from, const struct observation *to)
{
	const double a = from->weight / from->extent, b = to->weight / to->extent;

	/* Each side's level counts by its precision, so this is their common level times a + b. */
	return fmax(observation_level(from) * b + observation_level(to) * a, 0);
}

static double degrees_of_freedom(const struct observation *from, const struct observation *to)
{
	return (double)(from->runs + to->runs) - 2;
}

/* The part of a side's scatter that sampling does not explain, in the square of a level. */
static double excess_scatter(const struct observation *side)
{
	const double runs = (double)side->runs, extent = side->extent / runs;

	return (side->scatter - (runs - 1) * side->weight * side->sum / runs) / (extent * extent);
}

/* The variance that the runs' own differences add to that of sampling. */
static double run_variance(const struct observation *from, const struct observation *to)
{
	const double freedom = degrees_of_freedom(from, to);

	if (freedom < 1)
		return 0;
	return fmax(excess_scatter(from) + excess_scatter(to), 0) / freedom *
	       (1 / (double)from->runs + 1 / (double)to->runs);
}

/* Given all the samples of both sides, the number on one side is binomial. */
static double sampling_chance(const struct observation *from, const struct observation *to,
			      double rise)
{
	const double normal = normal_tail(rise / sqrt(not_zero(sampling_variance(from, to))));

	if (from->weight <= 0 || to->weight <= 0)
		return normal;

	const double before = fmax(from->sum, 0) / from->weight, after = to->sum / to->weight;
	const double odds = to->extent / to->weight / (from->extent / from->weight);

	if (before + after > MANY || after <= 0)
		return normal;
	return incomplete_beta(odds / (1 + odds), after, before + 1);
}

static bool is_measured(const struct observation *from, const struct observation *to)
{
	return from->extent > 0 && to->extent > 0;
}

/* A share cannot vary as much as a count, since the total is given. Returns the two as counts that
 * have the same noise. A large share is replaced by the rest, which changes the other way. */
static struct pair as_counts(const struct observation *from, const struct observation *to)
{
	struct pair pair = { *from, *to };

	if (!from->is_share)
		return pair;

	double share = (from->sum + to->sum) / (from->extent + to->extent);

	if (share > 0.5) {
		pair = (struct pair){ *to, *from };
		pair.from.sum = pair.from.extent - pair.from.sum;
		pair.to.sum = pair.to.extent - pair.to.sum;
		share = 1 - share;
	}
	pair.from.weight *= 1 - share;
	pair.to.weight *= 1 - share;
	return pair;
}

static double chance_of_counts(const struct observation *from, const struct observation *to,
			       double rise)
{
	const double chance = sampling_chance(from, to, rise), of_runs = run_variance(from, to);
	const double variance = sampling_variance(from, to) + of_runs;

	if (of_runs <= 0)
		return chance;

	/* Only the runs' part is an estimate, so Satterthwaite's rule gives more freedom. */
	const double freedom = degrees_of_freedom(from, to) * pow(variance / of_runs, 2);

	return MAX(chance, student_tail(rise / sqrt(variance), freedom));
}

double noise_chance(const struct observation *from, const struct observation *to)
{
	const double rise = observation_level(to) - observation_level(from);

	if (!is_measured(from, to) || rise <= ROUNDING * fabs(observation_level(from)))
		return 1;

	const struct pair pair = as_counts(from, to);

	return chance_of_counts(&pair.from, &pair.to, rise);
}

double noise_error(const struct observation *from, const struct observation *to)
{
	if (!is_measured(from, to))
		return 0;

	const struct pair pair = as_counts(from, to);

	return sqrt(sampling_variance(&pair.from, &pair.to) + run_variance(&pair.from, &pair.to));
}

/* The runs keep their own differences, and the scatter of sampling follows the sum. */
static double chance_of_rise(const struct observation *from, struct observation to, double rise)
{
	const double sum = (observation_level(from) + rise) * to.extent;

	to.scatter += (1 - 1 / (double)to.runs) * to.weight * (sum - to.sum) * !to.is_share;
	to.sum = to.is_share ? fmin(sum, to.extent) : sum;
	return noise_chance(from, &to);
}

double noise_least_rise(const struct observation *from, const struct observation *to, double chance)
{
	if (!is_measured(from, to))
		return INFINITY;

	double low = 0, high = noise_error(from, to) + to->weight / to->extent;

	for (int i = 0; high > 0 && chance_of_rise(from, *to, high) > chance; i++) {
		if (i == MAX_DOUBLINGS)
			return INFINITY;
		high *= 2;
	}
	for (int i = 0; i < HALVINGS; i++) {
		const double middle = (low + high) / 2;

		*(chance_of_rise(from, *to, middle) > chance ? &low : &high) = middle;
	}
	return high;
}
