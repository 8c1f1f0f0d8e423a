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
    OPENING_BYTES = 4 << 10,     /* opening an input takes about as long as reading this much */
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
    size_t first, end;  /* the inputs of this run; the first is open already */
    struct slot *slots; /* inputs take them in rotation */
    size_t n_slots;
    struct pk_error *err;

    /* The lock is for all below, and for the flags of slots and pieces. It is not held during a step. */
    struct pk_os_mutex lock;
    struct pk_os_condition change;
    size_t n_started, n_learned; /* inputs */
    struct position to_parse, to_place, to_report;
    size_t n_reported; /* pieces */
    size_t max_open;
    bool is_opening, is_turn_taken, has_failed;
};

static struct slot *slot_of(const struct schedule *s, size_t input) {
    return &s->slots[(input - s->first) % s->n_slots];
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

/* Inputs are opened one at a time. So when descriptors run out, earlier ones have them, and will give them
 * back. */
static bool open_next(struct schedule *s, struct pk_sample_input *input, size_t n_open) {
    s->is_opening = true;
    pk_os_unlock(&s->lock);
    pk_sample_open_input(input, s->inputs, s->n_started);
    pk_os_lock(&s->lock);
    s->is_opening = false;
    pk_os_wake_all(&s->change);
    bool must_wait = n_open && input->is_lost && !input->in.is_open && pk_error_is_machines(&input->err);
    if (must_wait) s->max_open = n_open;
    return !must_wait;
}

static bool survey(struct schedule *s) {
    size_t n_open = s->n_started - s->to_report.input;
    if (s->is_opening || s->n_started == s->end || n_open >= s->max_open) return false;
    struct slot *slot = slot_of(s, s->n_started);
    if (s->n_started > s->first && !open_next(s, &slot->input, n_open)) return true;
    s->n_started++;
    pk_os_unlock(&s->lock);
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
    while (!s->has_failed && s->to_report.input < s->end) {
        if (run_step(s, &s->stage->workers[worker], &backlog))
            pk_os_wake_all(&s->change);
        else
            pk_os_wait(&s->change, &s->lock);
    }
    pk_os_unlock(&s->lock);
}

/* Reads the next input alone while all so far are small, so that a small job starts no thread. Otherwise
 * reads all the rest, and takes them to be of the same size. */
static void run_next(struct schedule *s, size_t max_slots, uint64_t *bytes_so_far) {
    unsigned n_workers = s->stage->n_workers;
    s->first = s->end;
    struct slot *slot = slot_of(s, s->first);
    struct pk_sample_input *input = &slot->input;
    pk_sample_open_input(input, s->inputs, s->first);
    uint64_t size = input->in.size + OPENING_BYTES;
    *bytes_so_far += size;
    s->end = *bytes_so_far < BYTES_PER_THREAD ? s->first + 1 : s->n_inputs;
    s->max_open = s->n_slots = PK_MIN(max_slots, PK_MAX(MAX_OPEN_BYTES / size, 2));
    size_t n_threads = (s->end - s->first) * PK_MIN(*bytes_so_far / BYTES_PER_THREAD + 1, n_workers);
    if (s->end == s->first + 1) {
        input->n_threads = n_workers;
        pk_sample_survey(input);
        slot->is_surveyed = true;
        s->n_started++;
        n_threads = input->parses_in_turn ? 1 : PK_MIN(n_threads, input->pieces.count);
    }
    n_threads = pk_thread_count(n_workers, n_threads);
    pk_parallel_for((unsigned)n_threads, n_threads, work, s);
}

bool pk_sample_read_inputs(struct pk_sample_stage *stage, const struct pk_merge_input *inputs,
                           size_t n_inputs, struct pk_error *err) {
    if (n_inputs == 0) return true;
    size_t max_slots = PK_MIN(PK_MIN(n_inputs, stage->n_workers), MAX_OPEN_INPUTS);
    struct schedule s = {stage,        inputs,    n_inputs, .slots = calloc(max_slots, sizeof *s.slots),
                         .n_slots = 1, .err = err};
    if (!s.slots) return pk_fail_nomem(err);
    for (size_t i = 0; i < max_slots; i++) s.slots[i].input.stage = stage;
    for (uint64_t n_bytes = 0; !s.has_failed && s.end < n_inputs;) run_next(&s, max_slots, &n_bytes);
    for (size_t i = 0; i < max_slots; i++) pk_sample_input_deinit(&s.slots[i].input);
    free(s.slots);
    return !s.has_failed;
}
