/* Shares a limited number of places fairly, so that the HTML report stays small. */
#pragma once

#include "base/memory.h"

struct claim {
	size_t wanted, weight;
};

typedef VECTOR(struct claim) claim_list;

/* The largest quota, and at least 1, with which the claims together get at most `places`. Each
 * gets what it wants, up to its weight times the quota. */
size_t quota_for(claim_list claims, size_t places);
