/*
 * Recognizes a wait that is just like an earlier one of its thread, as most are, so that it needs
 * neither sifting nor coding. Each register and word that was kept then must be unchanged, or else
 * be plain data now, which shows that no frame depends on it. Each frame then leads to the same
 * caller as it did, whatever the other words have become.
 */
#pragma once

#include "recorder/recording.h"

/* The number of such an earlier sample in the present journal, or 0. */
uint64_t repeats_find(const struct taken_sample *sample);

/* Makes room for a sample that is about to be written. Returns its number, or 0 if it cannot be
 * repeated. It comes before anything has changed the sample. */
uint64_t repeats_prepare(const struct taken_sample *sample);

/* For the last sample that got a number, once it has been written with these words and this top
 * of its stack. */
void repeats_keep(const struct taken_sample *sample, struct stack_words words, uint64_t top);
