#include "resolve/resolver.h"

void resolver_init(struct resolver *resolver, struct profile *profile, struct search *search,
		   struct notices *notices, struct progress *progress,
		   struct ingest_options options)
{
	binder_init(&resolver->binder, profile, search, notices);
	resolver->health = resolver->wait_health = (struct health){ 0 };
	resolver->ingest = ingest_open(&resolver->binder, &resolver->health, progress, options);
}

void resolver_deinit(struct resolver *resolver)
{
	ingest_close(resolver->ingest);
	health_deinit(&resolver->health);
	health_deinit(&resolver->wait_health);
	binder_deinit(&resolver->binder);
}
