#include "arch/arm/survey.h"

#include <string.h>

#include "arch/arm/trial.h"

/* After this many failed guesses in a row, only a push is worth another. */
#define PATIENCE 4
/* Guessing ends after this many instructions per halfword of code, whatever the file holds. */
#define STEPS_PER_HALFWORD 16

struct survey {
	struct arm_chart *chart;
	struct trial trial;
	VECTOR(uint32_t) doubtful; /* Entries that failed their strict trial. */
	address_list starts;       /* Of the functions of the first pass, in order. */
	struct map jumps;          /* From the address after an unknown jump to its place below. */
	path_list jump_paths;
	bool guessing; /* What a guess leads to is not known to be code, so it gets no leniency. */
};

static void set_body(struct arm_function *function, const struct path *path, bool from_jump)
{
	if (function->body_from_jump && !from_jump)
		return;
	if (!function->body)
		function->body = allocate(1, sizeof(*function->body));
	*function->body = path->state;
	arm_state_generalize(function->body);
	function->body_from_jump = from_jump;
}

/* Tries `path`, and then the return of each call that it makes. */
static bool extend(struct survey *survey, uint32_t index, const struct path *path,
		   enum rigour rigour)
{
	struct trial *trial = &survey->trial;
	struct arm_function *function = &survey->chart->functions.at[index];

	if (!trial_run(trial, index, path, rigour))
		return false;
	/* In the order of discovery, so that code is reached through the fewest calls. */
	for (size_t i = 0; i < trial->returns.count; i++) {
		struct path next = trial->returns.at[i];

		set_body(function, &next, false);
		trial_run(trial, index, &next, RIGOUR_STRICT);
	}
	EACH (jump, trial->jumps) {
		set_body(function, jump, true);
		*PUSH(survey->jump_paths) = (struct path){ jump->address, false, *function->body };
		map_slot(&survey->jumps, jump->address & ~1u, 0)->number = survey->jump_paths.count;
	}
	trial->returns.count = trial->jumps.count = 0;
	return true;
}

static void mark_start(struct arm_chart *chart, uint32_t entry)
{
	chart->marks[chart_index(chart, entry)] |= MARK_START | (entry & 1 ? MARK_THUMB_START : 0);
}

/* glibc's lazy binder is entered from the PLT, which has pushed lr and put the GOT in its place. */
static struct arm_state state_at(const struct arm_chart *chart, uint32_t entry)
{
	const uint32_t push_arguments = 0xe92d001f, load_link_map = 0xe51e0004;
	const uint8_t *code = entry % 4 ? NULL : elf_bytes_at(chart->file, entry, 8);
	struct arm_state state = arm_state_at_entry();

	if (code && little32(code) == push_arguments && little32(code + 4) == load_link_map) {
		struct instruction push_lr = decode_arm(0xe52de004, 0);

		arm_state_apply(&state, &push_lr, chart->file);
		state.registers[ARM_LR].kind = VALUE_UNKNOWN;
	}
	return state;
}

static bool add_function(struct survey *survey, uint32_t entry, enum rigour rigour)
{
	struct arm_chart *chart = survey->chart;
	size_t rank = RANK(survey->starts, entry | 1);

	*PUSH(chart->functions) =
		(struct arm_function){ .start = entry & ~1u,
				       .limit = rank < survey->starts.count
							? (uint32_t)survey->starts.at[rank]
							: UINT32_MAX };
	if (extend(survey, (uint32_t)chart->functions.count - 1,
		   &(struct path){ entry, false, state_at(chart, entry) }, rigour))
		return true;
	free(chart->functions.at[--chart->functions.count].exits.at);
	return false;
}

static void add_callee(struct survey *survey, uint32_t entry, enum rigour rigour)
{
	struct arm_chart *chart = survey->chart;
	const struct arm_point *point = chart_point(chart, entry);

	if (!chart_holds(chart, entry) ||
	    chart->marks[chart_index(chart, entry)] & (MARK_DATA | MARK_INSIDE))
		return;
	if (point && !arm_frame_is_empty(point->frames))
		chart->marks[chart_index(chart, entry)] |= MARK_BARRIER;
	else if (point || add_function(survey, entry, rigour))
		mark_start(chart, entry);
	else if (!survey->guessing)
		*PUSH(survey->doubtful) = entry;
}

static void add_callees(struct survey *survey)
{
	struct trial *trial = &survey->trial;

	while (trial->callees.count || survey->doubtful.count) {
		if (trial->callees.count)
			add_callee(survey, trial->callees.at[--trial->callees.count],
				   RIGOUR_STRICT);
		else
			add_callee(survey, survey->doubtful.at[--survey->doubtful.count],
				   RIGOUR_LENIENT);
	}
}

/* What is known where a stretch of uncharted code begins. */
struct gap {
	uint32_t address, end;
	bool has_owner, enclosed; /* `enclosed`: the same function goes on after it. */
	uint32_t owner, thumb;    /* Of the instruction before it. */
	size_t jump;              /* If that was an unknown jump: its place, plus one. */
	unsigned failures;
};

static bool try_as_block(struct survey *survey, const struct gap *gap)
{
	const struct arm_function *owner =
		gap->has_owner ? &survey->chart->functions.at[gap->owner] : NULL;
	struct path path = { gap->address | gap->thumb, false, arm_state_at_entry() };

	if (!owner || survey->chart->marks[chart_index(survey->chart, gap->address)] & MARK_BARRIER)
		return false;
	if (gap->jump)
		path.state = survey->jump_paths.at[gap->jump - 1].state;
	else if (owner->body)
		path.state = *owner->body;
	else if (!gap->enclosed)
		return false;
	return extend(survey, gap->owner, &path, RIGOUR_GUESS);
}

/* Code that nothing is known to lead to is a function whose address is taken, or a block of the
 * function before it: a computed goto's target, or an exception's landing pad. */
static bool fill_gap(struct survey *survey, const struct gap *gap)
{
	bool block_first =
		gap->enclosed || gap->jump || survey->chart->partial ||
		(gap->has_owner && survey->chart->functions.at[gap->owner].body_from_jump);

	return (block_first && try_as_block(survey, gap)) ||
	       add_function(survey, gap->address | gap->thumb, RIGOUR_GUESS) ||
	       (!block_first && try_as_block(survey, gap)) ||
	       add_function(survey, gap->address | !gap->thumb, RIGOUR_GUESS);
}

static void find_gap_end(const struct arm_chart *chart, struct gap *gap)
{
	if (gap->end <= gap->address)
		for (gap->end = gap->address;
		     chart_holds(chart, gap->end) && !chart_point(chart, gap->end);)
			gap->end += 2;

	const struct arm_point *next = chart_point(chart, gap->end);

	gap->enclosed = gap->has_owner && next && next->function == gap->owner;
}

static bool is_push(struct instruction instruction)
{
	return instruction.operation == OP_STORE && instruction.rn == ARM_SP &&
	       instruction.writeback;
}

/* Without section headers, a gap can be all of the file's read-only data. */
static bool is_worth_a_guess(const struct survey *survey, struct gap *gap)
{
	const struct arm_chart *chart = survey->chart;

	return survey->trial.steps < STEPS_PER_HALFWORD * (uint64_t)(chart->size / 2 + 64) &&
	       (gap->failures++ < PATIENCE || is_push(chart_decode(chart, gap->address | 1)) ||
		is_push(chart_decode(chart, gap->address)));
}

static void fill_gaps(struct survey *survey)
{
	struct arm_chart *chart = survey->chart;
	struct gap gap = { .address = chart->start, .thumb = 1 };

	while (chart_holds(chart, gap.address)) {
		const struct arm_point *point = chart_point(chart, gap.address);
		uint8_t marks = chart->marks[chart_index(chart, gap.address)];

		if (point) {
			gap = (struct gap){ gap.address,     gap.end,      true, false,
					    point->function, point->thumb, 0,    0 };
		} else if (marks & (MARK_DATA | MARK_WAS_DATA | MARK_INSIDE)) {
			gap.failures = 0;
		} else {
			struct instruction first = chart_decode(chart, gap.address | gap.thumb);

			if (!gap.jump)
				gap.jump = map_get(&survey->jumps, gap.address, 0).number;
			if (first.operation == OP_NOP && !gap.jump) {
				gap.address += first.size;
				continue;
			}
			find_gap_end(chart, &gap);
			if (is_worth_a_guess(survey, &gap) && fill_gap(survey, &gap) &&
			    chart_point(chart, gap.address)) {
				add_callees(survey);
				continue;
			}
		}
		gap.address += 2;
	}
}

static void run_pass(struct survey *survey)
{
	struct arm_chart *chart = survey->chart;

	survey->trial = (struct trial){ .chart = chart };
	for (uint32_t i = chart->size / 2; i--;)
		if (chart->marks[i] & MARK_START)
			*PUSH(survey->trial.callees) =
				chart->start + 2 * i + (chart->marks[i] & MARK_THUMB_START ? 1 : 0);
	survey->guessing = false;
	add_callees(survey);
	survey->guessing = true;
	fill_gaps(survey);
	trial_deinit(&survey->trial);
	map_deinit(&survey->jumps);
	RELEASE(survey->jump_paths);
	RELEASE(survey->doubtful);
}

static void mark_outside_code(struct arm_chart *chart)
{
	uint64_t end = chart->start;

	EACH (span, chart->file->code) {
		for (; end < span->start && chart_holds(chart, (uint32_t)end); end += 2)
			chart->marks[chart_index(chart, (uint32_t)end)] = MARK_DATA;
		end = MAX(end, span->end);
	}
}

/* The first pass learns where functions start and where data lies. Knowing both from the outset,
 * the second does not run past the calls that never return. */
static struct arm_chart *survey_twice(struct arm_chart *chart)
{
	struct survey survey = { .chart = chart };

	mark_outside_code(chart);
	run_pass(&survey);
	EACH (function, chart->functions)
		*PUSH(survey.starts) = function->start;
	SORT(survey.starts, compare_first_u64);
	chart_clear(chart);
	for (uint8_t *marks = chart->marks; marks < chart->marks + chart->size / 2; marks++)
		*marks = (*marks & (MARK_START | MARK_THUMB_START | MARK_BARRIER)) |
			 (*marks & MARK_DATA ? MARK_WAS_DATA : 0);
	mark_outside_code(chart);
	run_pass(&survey);
	RELEASE(survey.starts);
	return chart;
}

struct arm_chart *survey_function(const struct elf_file *file, struct span span, uint32_t entry)
{
	struct arm_chart *chart = chart_create(file, span, true);

	if (!chart)
		return NULL;
	mark_start(chart, entry);
	return survey_twice(chart);
}

static bool read_word(void *file, uint32_t address, uint32_t *word)
{
	struct cursor in = elf_cursor_at(file, address);

	*word = (uint32_t)cursor_unsigned(&in, 4);
	return !in.bad;
}

struct ehabi_tables survey_exidx(const struct elf_file *file)
{
	const struct segment *index = elf_segment(file, PT_ARM_EXIDX);

	return (struct ehabi_tables){ read_word, (void *)file, index ? (uint32_t)index->vaddr : 0,
				      index ? (uint32_t)index->memory_size : 0 };
}

static void add_entry(struct arm_chart *chart, uint64_t entry)
{
	if (entry && chart_holds(chart, (uint32_t)entry))
		mark_start(chart, (uint32_t)entry);
}

struct arm_chart *survey_file(const struct elf_file *file, const struct symbols *symbols)
{
	struct span all = file->code.count ? *file->code.at : (struct span){ 0 };

	EACH (span, file->code)
		if (elf_bytes_at(file, all.start, span->end - all.start))
			all.end = span->end;

	struct arm_chart *chart = chart_create(file, all, false);
	struct ehabi_tables exidx = survey_exidx(file);
	uint32_t start;

	if (!chart)
		return NULL;
	/* A cold part is entered with its function's frame in place. */
	EACH (symbol, symbols->list)
		if (symbol->is_function && !strstr(symbol->name, ".cold"))
			add_entry(chart, symbol->start | symbol->thumb);
	if (elf_segment(file, PT_INTERP) || file->type == ET_EXEC || file->entry & 1)
		add_entry(chart, file->entry);
	add_entry(chart, elf_dynamic_value(file, DT_INIT));
	add_entry(chart, elf_dynamic_value(file, DT_FINI));
	for (uint32_t i = 0; ehabi_entry_start(&exidx, i, &start); i++)
		if (chart_holds(chart, start))
			chart->marks[chart_index(chart, start)] |= MARK_BARRIER;
	return survey_twice(chart);
}
