/* Runs the steps that stage.h lists. Each thread takes the most urgent step that is ready, so none waits for
 * the end of a piece or an input while there is other work. A piece is added by the thread that parsed it,
 * which has it in its cache. */
#include "base/parallel.h"
#include "sample/merging/stage.h"

enum {
    MAX_PIECES_PER_WORKER = 4, /* that it has parsed and not added, unless they wait for their input's end */
    /* More than two inputs are open at once only within these limits. */
    MAX_OPEN_INPUTS = 32,
    MAX_OPEN_BYTES = 256 << 20,
    BYTES_PER_THREAD = 64 << 10, /* of input; less is not worth starting a thread for */
};

/* A piece, or the end of an input. */
struct position {
    size_t input, piece;
};

struct slot {
    struct pk_sample_input input;
    bool is_surveyed;
    bool is_abandoned; /* it is lost, so its other pieces need not be parsed */
};

/* The pieces that a worker has parsed and not added, the oldest first. */
struct backlog {
    struct pk_sample_piece *first, *last;
    size_t count;
};

struct schedule {
    struct pk_sample_stage *stage;
    const struct pk_merge_input *inputs;
    size_t n_inputs;
    struct slot *slots; /* inputs take them in rotation */
    size_t n_slots;
    struct pk_error *err;

    /* The lock is for all below, and for the flags of slots and pieces. It is not held during a step. */
    struct pk_os_mutex lock;
    struct pk_os_condition change;
    size_t n_started, n_learned; /* inputs */
    struct position to_parse, to_place, to_report;
    size_t n_reported; /* pieces */
    bool is_turn_taken, has_failed;
};

static struct slot *slot_of(const struct schedule *s, size_t input) {
    return &s->slots[input % s->n_slots];
}

static struct pk_sample_input *input_at(const struct schedule *s, size_t input) {
    return &slot_of(s, input)->input;
}

/* NULL at the end of the input, which must have been learned. */
static struct pk_sample_piece *piece_at(const struct schedule *s, struct position at) {
    const struct pk_sample_input *input = input_at(s, at.input);
    return at.piece < input->pieces.count ? &input->pieces.items[at.piece] : NULL;
}

static void begin_turn(struct schedule *s) {
    s->is_turn_taken = true;
    pk_os_unlock(&s->lock);
    pk_os_lock(&s->stage->turn);
}

static void end_turn(struct schedule *s) {
    pk_os_unlock(&s->stage->turn);
    pk_os_lock(&s->lock);
    s->is_turn_taken = false;
}

/* ---- Each of these runs a step if one is ready, and returns whether it did. ---- */

static bool report_or_retire(struct schedule *s) {
    if (s->to_report.input == s->n_learned) return false;
    struct pk_sample_piece *piece = piece_at(s, s->to_report);
    if (piece ? !piece->is_added : s->to_report.input == s->to_place.input) return false;
    struct slot *slot = slot_of(s, s->to_report.input);
    begin_turn(s);
    bool ok =
        piece ? pk_sample_report_piece(piece, s->err) : pk_sample_retire(&slot->input, s->n_inputs, s->err);
    end_turn(s);
    s->has_failed = !ok;
    if (piece) {
        s->n_reported++;
        s->to_report.piece++;
    } else {
        slot->is_surveyed = slot->is_abandoned = false;
        s->to_report = (struct position){s->to_report.input + 1, 0};
    }
    return true;
}

static bool place_or_settle(struct schedule *s, struct pk_sample_worker *worker) {
    if (s->to_place.input == s->n_learned) return false;
    struct pk_sample_piece *piece = piece_at(s, s->to_place);
    if (piece && !piece->is_parsed) return false;
    struct slot *slot = slot_of(s, s->to_place.input);
    struct pk_sample_input *input = &slot->input;
    size_t first_claimed = input->n_claimed;
    begin_turn(s);
    if (piece)
        pk_sample_place_piece(piece, worker);
    else
        pk_sample_settle_input(input);
    end_turn(s);
    for (size_t i = first_claimed; i < input->n_claimed; i++) input->pieces.items[i].is_claimed = true;
    slot->is_abandoned = input->is_lost;
    if (piece) {
        piece->is_placed = true;
        s->to_place.piece++;
    } else {
        s->to_place = (struct position){s->to_place.input + 1, 0};
    }
    return true;
}

static bool has_tables(const struct pk_sample_input *input) {
    return input->reader && input->reader->learn;
}

/* Names and contexts get their numbers in the order of the inputs. So an input's tables are learned ahead of
 * earlier pieces only if those number nothing that the tables do. */
static bool may_learn(const struct schedule *s, size_t index) {
    const struct pk_sample_input *input = input_at(s, index);
    for (size_t i = s->to_place.input; has_tables(input) && i < index; i++) {
        const struct pk_sample_input *earlier = input_at(s, i);
        if (!has_tables(earlier) || earlier->parses_in_turn || earlier->has_contexts != input->has_contexts)
            return false;
    }
    return true;
}

static bool learn(struct schedule *s) {
    if (s->n_learned == s->n_started) return false;
    struct slot *slot = slot_of(s, s->n_learned);
    if (!slot->is_surveyed || !may_learn(s, s->n_learned)) return false;
    begin_turn(s);
    pk_sample_learn(&slot->input);
    end_turn(s);
    s->n_learned++;
    return true;
}

static bool add(struct schedule *s, struct pk_sample_worker *worker, struct backlog *backlog) {
    struct pk_sample_piece *piece = backlog->first;
    if (!piece || !piece->is_claimed || piece->n_awaited > s->n_reported) return false;
    backlog->first = piece->next_of_worker;
    backlog->count--;
    pk_os_unlock(&s->lock);
    pk_sample_add_piece(piece, worker);
    pk_os_lock(&s->lock);
    piece->is_added = true;
    return true;
}

static bool survey(struct schedule *s) {
    if (s->n_started == s->n_inputs || s->n_started - s->to_report.input == s->n_slots) return false;
    size_t index = s->n_started++;
    struct slot *slot = slot_of(s, index);
    pk_os_unlock(&s->lock);
    if (index) pk_sample_open_input(&slot->input, s->inputs, index);
    pk_sample_survey(&slot->input);
    pk_os_lock(&s->lock);
    slot->is_surveyed = true;
    return true;
}

/* NULL if there is none yet. */
static struct pk_sample_piece *next_to_parse(struct schedule *s) {
    if (s->to_parse.input < s->to_place.input) s->to_parse = (struct position){s->to_place.input, 0};
    for (; s->to_parse.input < s->n_learned; s->to_parse = (struct position){s->to_parse.input + 1, 0})
        if (piece_at(s, s->to_parse)) return piece_at(s, s->to_parse);
    return NULL;
}

static bool parse(struct schedule *s, struct pk_sample_worker *worker, struct backlog *backlog) {
    struct pk_sample_piece *piece = next_to_parse(s), *oldest = backlog->first;
    if (!piece) return false;
    bool is_awaited = oldest && oldest->input == piece->input && oldest->is_placed && !oldest->is_claimed;
    if (backlog->count >= MAX_PIECES_PER_WORKER && !is_awaited) return false;
    bool is_skipped = piece->input->parses_in_turn || slot_of(s, s->to_parse.input)->is_abandoned;
    s->to_parse.piece++;
    *(oldest ? &backlog->last->next_of_worker : &backlog->first) = piece;
    backlog->last = piece;
    backlog->count++;
    pk_os_unlock(&s->lock);
    if (!is_skipped) pk_sample_parse_piece(piece, worker);
    pk_os_lock(&s->lock);
    piece->is_parsed = true;
    return true;
}

static bool run_step(struct schedule *s, struct pk_sample_worker *worker, struct backlog *backlog) {
    if (!s->is_turn_taken) {
        if (report_or_retire(s)) return true;
        if (place_or_settle(s, worker)) return true;
    }
    if (add(s, worker, backlog)) return true;
    if (!s->is_turn_taken && learn(s)) return true;
    if (survey(s)) return true;
    return parse(s, worker, backlog);
}

/* One thread alone can do all, so it does not matter if others start late or never. */
static void work(void *context, size_t step, unsigned worker) {
    (void)step;
    struct schedule *s = context;
    struct backlog backlog = {0};
    pk_os_lock(&s->lock);
    while (!s->has_failed && s->to_report.input < s->n_inputs) {
        if (run_step(s, &s->stage->workers[worker], &backlog))
            pk_os_wake_all(&s->change);
        else
            pk_os_wait(&s->change, &s->lock);
    }
    pk_os_unlock(&s->lock);
}

bool pk_sample_read_inputs(struct pk_sample_stage *stage, const struct pk_merge_input *inputs,
                           size_t n_inputs, struct pk_error *err) {
    if (n_inputs == 0) return true;
    size_t max_slots =
        stage->n_workers == 1 ? 1 : PK_MIN(PK_MIN(n_inputs, stage->n_workers + 1), MAX_OPEN_INPUTS);
    struct schedule s = {stage, inputs, n_inputs, calloc(max_slots, sizeof *s.slots), max_slots, .err = err};
    if (!s.slots) return pk_fail_nomem(err);
    for (size_t i = 0; i < max_slots; i++) s.slots[i].input.stage = stage;

    // The first input stands for all in size.
    struct pk_sample_input *first = input_at(&s, 0);
    pk_sample_open_input(first, inputs, 0);
    uint64_t size = PK_MAX(first->in.size, 1);
    s.n_slots = PK_MIN(max_slots, PK_MAX(MAX_OPEN_BYTES / size, 2));
    size_t n_threads = n_inputs * PK_MIN(size / BYTES_PER_THREAD + 1, stage->n_workers);
    if (n_inputs == 1) {
        first->n_threads = stage->n_workers;
        pk_sample_survey(first);
        s.slots[0].is_surveyed = true;
        s.n_started = 1;
        n_threads = PK_MIN(n_threads, first->parses_in_turn ? 1 : first->pieces.count);
    }
    n_threads = pk_thread_count(stage->n_workers, n_threads);
    pk_parallel_for((unsigned)n_threads, n_threads, work, &s);
    for (size_t i = 0; i < max_slots; i++) pk_sample_input_deinit(&s.slots[i].input);
    free(s.slots);
    return !s.has_failed;
}
