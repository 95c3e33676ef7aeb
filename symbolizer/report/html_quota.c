#include "report/html_quota.h"

size_t quota_for(claim_list claims, size_t places)
{
	size_t low = 1, high = places;

	while (low < high) {
		const size_t quota = high - (high - low) / 2;
		size_t taken = 0;

		EACH (claim, claims)
			taken += MIN(claim->wanted, claim->weight * quota);
		if (taken <= places)
			low = quota;
		else
			high = quota - 1;
	}
	return low;
}
