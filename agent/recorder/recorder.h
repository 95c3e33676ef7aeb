/* A recording from outside, from its start to its end. The launcher includes this. */
#pragma once

#include "recorder/settings.h"

/* No step takes longer than this allows. */
#define RECORDER_STEPS_PER_SECOND 10

struct recorder;

/* Chooses a source and creates the file. Returns null, after a message, if it cannot record. */
struct recorder *recorder_open(const struct recorder_settings *settings);

/* Records for a moment. Returns false once the recording is over. */
bool recorder_step(struct recorder *recorder);

/* Says what was recorded, or without `keep` removes the file. False if it could not be written. */
bool recorder_close(struct recorder *recorder, bool keep);
