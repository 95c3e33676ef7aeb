/* Functions with the same code, for compilers and linkers to fold. It is compiled twice, the second
 * time with SECOND_UNIT. A line that ends in a function's name belongs to that function. */
#define KEEP __attribute__((noinline))

extern volatile unsigned table[8], result;

unsigned sum_far(unsigned count);
unsigned sum_near(unsigned count);

#ifdef SECOND_UNIT
volatile unsigned table[8], result;

KEEP unsigned sum_far(unsigned count)   /* sum_far */
{                                       /* sum_far */
	volatile unsigned sum = 1;      /* sum_far */
	while (count--)                 /* sum_far */
		sum ^= sum * count + 3; /* sum_far */
	return sum;                     /* sum_far */
} /* sum_far */
#else
KEEP unsigned sum_near(unsigned count)  /* sum_near */
{                                       /* sum_near */
	volatile unsigned sum = 1;      /* sum_near */
	while (count--)                 /* sum_near */
		sum ^= sum * count + 3; /* sum_near */
	return sum;                     /* sum_near */
} /* sum_near */

static inline unsigned packet_at(unsigned index) /* packet_at */
{                                                /* packet_at */
	return table[index & 7];                 /* packet_at */
} /* packet_at */

static inline unsigned sample_at(unsigned index) /* sample_at */
{                                                /* sample_at */
	return table[index & 7];                 /* sample_at */
} /* sample_at */

static KEEP unsigned scan_packets(unsigned count) /* scan_packets */
{                                                 /* scan_packets */
	unsigned sum = 0;                         /* scan_packets */
	while (count--)                           /* scan_packets */
		sum += packet_at(count);          /* scan_packets */
	return sum;                               /* scan_packets */
} /* scan_packets */

static KEEP unsigned scan_samples(unsigned count) /* scan_samples */
{                                                 /* scan_samples */
	unsigned sum = 0;                         /* scan_samples */
	while (count--)                           /* scan_samples */
		sum += sample_at(count);          /* scan_samples */
	return sum;                               /* scan_samples */
} /* scan_samples */

#define CALLER(name, callee, number)                                                               \
	KEEP void name(unsigned count)                                                             \
	{                                                                                          \
		result = callee(count) + (number);                                                 \
	}

CALLER(via_scan_packets, scan_packets, 1)
CALLER(via_scan_samples, scan_samples, 2)
CALLER(via_sum_near, sum_near, 3)
CALLER(via_sum_far, sum_far, 4)
/* A linker folds these two as well, once it has folded their callees. */
CALLER(outer_packets, scan_packets, 5)
CALLER(outer_samples, scan_samples, 5)

unsigned (*volatile pointer)(unsigned count) = sum_far;
CALLER(via_pointer, pointer, 6)

KEEP void via_outer_samples(unsigned count)
{
	outer_samples(count);
	result = 7;
}

KEEP void render_frame(void)
{
	result = table[2] * table[3];
}

#ifndef __cplusplus
void rf(void) __attribute__((alias("render_frame")));
#endif

int main(void)
{
	return 0;
}
#endif
