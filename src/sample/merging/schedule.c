/* Runs the steps that stage.h lists. Each thread takes the most urgent step that is ready, so none waits for
 * the end of a piece or an input while there is other work. A piece is added by the thread that parsed it,
 * which has it in its cache. */
#include "base/parallel.h"
#include "sample/merging/stage.h"

enum {
    MAX_PIECES_PER_WORKER = 4, /* that it has parsed and not added, unless they wait for their input's end */
    /* An open input holds its tables in memory. Two may always be open, so that one is surveyed while the
     * other is parsed; more only within these limits. */
    MAX_OPEN_INPUTS = 8,
    MAX_OPEN_BYTES_PER_WORKER = 512 << 10, /* of their files */
    BYTES_PER_THREAD = 64 << 10,           /* of input; less is not worth starting a thread for */
    OPENING_BYTES = 4 << 10,               /* opening an input takes about as long as reading this much */
};

/* A piece, or the end of an input. */
struct position {
    size_t input, piece;
};

/* The room for an open input, whose memory later ones use again. */
struct slot {
    struct pk_sample_input input;
    uint64_t size; /* of its file */
    bool is_used;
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
    size_t first, end; /* the inputs of this run; the first is open already */
    struct slot *slots;
    struct pk_error *err;

    /* The lock is for all below, and for the flags of slots and pieces. It is not held during a step. */
    struct pk_os_mutex lock;
    struct pk_os_condition change;
    /* How far each step has come. None passes the one before it. */
    size_t n_opened, n_learned; /* inputs */
    struct position to_parse, to_place;
    struct position to_add; /* the first piece that is not added. All inputs before its own are retired */
    size_t n_added;         /* pieces before that one */
    struct slot *open[MAX_OPEN_INPUTS]; /* a ring of the inputs that are opened and not retired */
    size_t max_open;
    bool is_opening, is_turn_taken, has_failed;
};

static struct slot *slot_of(const struct schedule *s, size_t input) {
    return s->open[input % MAX_OPEN_INPUTS];
}

/* Takes the first that is free, so that no more slots come to hold memory than are in use at once. */
static struct slot *take_slot(struct schedule *s, size_t input) {
    struct slot *slot = s->slots;
    while (slot->is_used) slot++;
    slot->is_used = true;
    slot->is_surveyed = slot->is_abandoned = false;
    return s->open[input % MAX_OPEN_INPUTS] = slot;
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

static void pass_added_pieces(struct schedule *s) {
    if (s->to_add.input == s->n_learned) return;
    while (piece_at(s, s->to_add) && piece_at(s, s->to_add)->is_added) {
        s->to_add.piece++;
        s->n_added++;
    }
}

/* ---- Each of these runs a step if one is ready, and returns whether it did. ---- */

static bool retire(struct schedule *s) {
    if (s->to_add.input == s->to_place.input || piece_at(s, s->to_add)) return false;
    struct slot *slot = slot_of(s, s->to_add.input);
    begin_turn(s);
    bool ok = pk_sample_retire(&slot->input, s->n_inputs, s->err);
    end_turn(s);
    s->has_failed = !ok;
    slot->is_used = false;
    s->to_add = (struct position){s->to_add.input + 1, 0};
    pass_added_pieces(s);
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
    if (s->n_learned == s->n_opened) return false;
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
    if (!piece || !piece->is_claimed || piece->n_awaited > s->n_added) return false;
    backlog->first = piece->next_of_worker;
    backlog->count--;
    pk_os_unlock(&s->lock);
    pk_sample_add_piece(piece, worker);
    pk_os_lock(&s->lock);
    piece->is_added = true;
    pass_added_pieces(s);
    return true;
}

static size_t count_open(const struct schedule *s) {
    return s->n_opened - s->to_add.input;
}

static bool may_open(const struct schedule *s) {
    if (s->is_opening || s->n_opened == s->end || count_open(s) >= s->max_open) return false;
    uint64_t n_bytes = 0;
    for (size_t i = s->to_add.input; i < s->n_opened; i++) n_bytes += slot_of(s, i)->size;
    return count_open(s) < 2 || n_bytes < (uint64_t)s->stage->n_workers * MAX_OPEN_BYTES_PER_WORKER;
}

/* Inputs are opened one at a time. So when descriptors run out, earlier ones have them, and will give them
 * back: then this fails, to be tried again with fewer open. */
static bool open_next(struct schedule *s) {
    size_t n_open = count_open(s);
    struct slot *slot = take_slot(s, s->n_opened);
    struct pk_sample_input *input = &slot->input;
    s->is_opening = true;
    pk_os_unlock(&s->lock);
    pk_sample_open_input(input, s->inputs, s->n_opened);
    pk_os_lock(&s->lock);
    s->is_opening = false;
    pk_os_wake_all(&s->change);
    slot->size = input->in.size;
    bool must_wait = n_open && input->is_lost && !input->in.is_open && pk_error_is_machines(&input->err);
    if (!must_wait) return true;
    s->max_open = n_open;
    slot->is_used = false;
    return false;
}

static bool survey(struct schedule *s) {
    if (!may_open(s)) return false;
    if (s->n_opened > s->first && !open_next(s)) return true;
    struct slot *slot = slot_of(s, s->n_opened++);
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
    // Pieces that wait for their input's end cannot be added until this one is parsed.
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
        if (retire(s)) return true;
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
    while (!s->has_failed && s->to_add.input < s->end) {
        if (run_step(s, &s->stage->workers[worker], &backlog))
            pk_os_wake_all(&s->change);
        else
            pk_os_wait(&s->change, &s->lock);
    }
    pk_os_unlock(&s->lock);
}

/* Reads the next input alone while all so far are small, so that a small job starts no thread. Otherwise
 * reads all the rest. */
static void run_next(struct schedule *s, uint64_t *bytes_so_far) {
    unsigned n_workers = s->stage->n_workers;
    s->first = s->end;
    struct slot *slot = take_slot(s, s->first);
    struct pk_sample_input *input = &slot->input;
    pk_sample_open_input(input, s->inputs, s->first);
    slot->size = input->in.size;
    *bytes_so_far += slot->size + OPENING_BYTES;
    s->end = *bytes_so_far < BYTES_PER_THREAD ? s->first + 1 : s->n_inputs;
    size_t n_threads = (s->end - s->first) * PK_MIN(*bytes_so_far / BYTES_PER_THREAD + 1, n_workers);
    if (s->end == s->first + 1) {
        input->n_threads = n_workers;
        pk_sample_survey(input);
        slot->is_surveyed = true;
        s->n_opened++;
        n_threads = input->parses_in_turn ? 1 : PK_MIN(n_threads, input->pieces.count);
    }
    n_threads = pk_thread_count(n_workers, n_threads);
    pk_parallel_for((unsigned)n_threads, n_threads, work, s);
}

bool pk_sample_read_inputs(struct pk_sample_stage *stage, const struct pk_merge_input *inputs,
                           size_t n_inputs, struct pk_error *err) {
    if (n_inputs == 0) return true;
    size_t n_slots = PK_MIN(PK_MIN(n_inputs, stage->n_workers), MAX_OPEN_INPUTS);
    struct schedule s = {
        stage, inputs, n_inputs, .slots = calloc(n_slots, sizeof *s.slots), .err = err, .max_open = n_slots};
    if (!s.slots) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_slots; i++) s.slots[i].input.stage = stage;
    for (uint64_t n_bytes = 0; !s.has_failed && s.end < n_inputs;) run_next(&s, &n_bytes);
    for (size_t i = 0; i < n_slots; i++) pk_sample_input_deinit(&s.slots[i].input);
    free(s.slots);
    return !s.has_failed;
}
