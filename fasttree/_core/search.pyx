"""Find the best split of one node."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, uint8_t
from libc.string cimport memcpy, memmove

from .arena cimport arena_free, arena_take, arena_take_zeroed
from .contest cimport Contest, open_contest, outranks
from .criteria cimport MISCLASSIFICATION
from .gleaning cimport glean, glean_all, gleaner_allocate
from .platform cimport lowest_bit
from .sample cimport MEDIANS, OUTPUTS
from .scanner cimport AT_RANDOM
from .seeds cimport below
from .sorting cimport make_entry, position_of, sort_entries
from .spans cimport find_span
from .table cimport LISTED
from .targets cimport Targets
from .turns cimport scan_features, scanner_allocate

cnp.import_array()

cdef enum:
    COST_OF_ENTRY = 3  # in rows counted into buckets
    COST_OF_CATEGORY_ENTRY = 8
    COUNTED_PER_PORTION = 32
    PORTIONS_PER_MEMBER = 8
    COLUMNS_PER_GLEANED = 8  # where more are drawn, handing spans down is quicker
    MOST_SCORES_UNCHECKED = 1 << 12
    FEW_CLASSES = 8


@cython.final
cdef class Search:
    """Searches nodes of one table. `trends` is an int8 monotonic constraint per column, or None.

    In a raw table it tries one random split on each column.
    Ties go to the first column unless columns are drawn, shuffled or rotated.
    Tests turn `buckets` off to force COUNTED columns to be sorted.
    """

    def __cinit__(
        self, Table table not None, Targets targets not None, Team team not None,
        Py_ssize_t max_features, cnp.ndarray trends, bint shuffles=False, bint buckets=True,
    ):
        cdef Py_ssize_t feature, member, n_columns = table.n_columns
        cdef Arena* arena = &self.arena
        cdef Seeker* seeker
        self.table, self.team, self.max_features = table, team, max_features
        self.shuffles = shuffles or max_features < n_columns
        self.n_allowed, self.needs_spans = n_columns, not self.shuffles
        self.allowed = <int32_t*>arena_take(arena, n_columns * sizeof(int32_t))
        for feature in range(n_columns):
            self.needs_spans |= table.columns[feature].layout == LISTED
        self.gleans = table.matrix.sparse and COLUMNS_PER_GLEANED * max_features <= n_columns
        self.needs_spans &= not self.gleans
        self.owners = targets, trends
        self.portions = <int32_t*>arena_take(arena, (n_columns + 1) * sizeof(int32_t))
        self.seekers = <Seeker**>arena_take(arena, team.size * sizeof(Seeker*))
        for member in range(team.size):
            seeker = <Seeker*>arena_take_zeroed(arena, sizeof(Seeker))
            if arena.exhausted:
                raise MemoryError
            self.seekers[member] = seeker
            if table.is_raw:
                seeker.scanner.aim = AT_RANDOM
            scanner_allocate(&seeker.scanner, table, &targets.goal, table.n_rows, arena)
            seeker.scanner.bucket_room *= buckets
            if trends is not None:
                seeker.scanner.trends = <const int8_t*>trends.data
            seeker.drawn = <Span**>arena_take(arena, n_columns * sizeof(Span*))
            seeker.stand_ins = <Span*>arena_take(
                arena, n_columns * sizeof(Span) * (not self.needs_spans)
            )
            seeker.deck = <int32_t*>arena_take(arena, n_columns * sizeof(int32_t))
            seeker.order = <Entry*>arena_take(arena, 2 * n_columns * sizeof(Entry))
            seeker.swaps = <int32_t*>arena_take(arena, max_features * sizeof(int32_t))
            if arena.exhausted:
                raise MemoryError
            if self.gleans:
                gleaner_allocate(&seeker.gleaner, table, arena)
            for feature in range(n_columns):
                seeker.deck[feature] = self.allowed[feature] = feature

    def __dealloc__(self):
        arena_free(&self.arena)
        arena_free(&self.idle_workspace)

    def allow(self, const int32_t[::1] features):
        """Let the next trees use only these features, which ascend."""
        cdef Py_ssize_t i
        self.n_allowed, self.needs_spans, self.gleans = len(features), True, False
        for i in range(self.n_allowed):
            self.allowed[i] = features[i]

    def allowed_features(self):
        """The features that the next tree may use."""
        return [self.allowed[i] for i in range(self.n_allowed)]

    cdef void appoint(self, Judge judge, void* bench, int member) noexcept:
        self.seekers[member].scanner.judge = judge
        self.seekers[member].scanner.contest.bench = bench

    cdef Split best_split(
        self, const Sample* sample, Limits limits, Span* spans, Py_ssize_t n_spans, uint64_t seed,
        int member, bint shared,
    ) noexcept nogil:
        cdef Seeker* seeker = self.seekers[member]
        cdef Contest* contest = &seeker.scanner.contest
        cdef Py_ssize_t i, n_tried, n_drawn = self.draw(seeker, sample, spans, n_spans, seed)
        cdef Split best
        open_contest(contest, sample, limits, seed)
        if shared:
            best = self.scan_together(n_drawn)
        else:
            scan_until_stopped(self.team, member, &seeker.scanner, seeker.drawn, 0, n_drawn)
            best = contest.best
        if best.score >= 0 or self.max_features >= self.n_allowed or self.team.stopped_already():
            return best

        # No drawn feature can split. Take the first that can, in a random order.
        if self.gleans:
            spans = seeker.stand_ins
            n_spans = glean_all(&seeker.gleaner, sample.rows, sample.n_rows, spans)
        elif spans == NULL:
            spans, n_spans = seeker.stand_ins, list_varying(self.table, sample, seeker.stand_ins)
        for i in range(n_spans):
            seeker.order[i] = make_entry(scramble(~seed + spans[i].feature) >> 40, i)
        for n_tried in range(n_spans):
            if n_tried == 0:  # the first usually can, and then the rest need no order
                bring_least_forward(seeker.order, n_spans)
            elif n_tried == 1:
                sort_entries(seeker.order + 1, seeker.order + n_spans, n_spans - 1, 24)
            seeker.drawn[0] = &spans[position_of(seeker.order[n_tried])]
            self.scan_one(seeker.drawn[0], member)
            if contest.best.score >= 0:
                break
        return contest.best

    cdef const Span* span_of(self, const Bud* bud, int member) noexcept nogil:
        """Of the LISTED column that splits the bud. It may take the place of the last draw."""
        cdef Seeker* seeker = self.seekers[member]
        cdef const Sample* last = seeker.scanner.contest.sample
        if not self.gleans:
            return find_span(bud.spans, bud.n_spans, bud.split.feature)
        if last.rows == bud.rows and last.n_rows == bud.n_rows:
            return seeker.drawn[bud.split.turn]
        seeker.stand_ins.feature = bud.split.feature
        glean(&seeker.gleaner, bud.rows, bud.n_rows, seeker.stand_ins, 1)
        return seeker.stand_ins

    cdef void scan_one(self, Span* span, int member) noexcept nogil:
        """Go on with the member's last search, with this feature in the first turn."""
        if span.length:
            scan_features(&self.seekers[member].scanner, &span, 0, 1)

    cdef Py_ssize_t draw(
        self, Seeker* seeker, const Sample* sample, Span* spans, Py_ssize_t n_spans, uint64_t seed
    ) noexcept nogil:
        cdef Py_ssize_t i, n_drawn = 0, n_draws = min(self.max_features, self.n_allowed)
        cdef int32_t* deck = seeker.deck
        if not self.shuffles:
            for i in range(n_spans):
                seeker.drawn[i] = &spans[i]
            if self.rotates:
                rotate(seeker.drawn, spans, n_spans, self.table.n_columns, seed)
            return n_spans
        shuffle_deck(deck, seeker.swaps, n_draws, self.n_allowed, seed)
        for i in range(n_draws):
            if spans == NULL:
                seeker.stand_ins[i] = Span(deck[i], 1, NULL)
                seeker.drawn[i], n_drawn = &seeker.stand_ins[i], n_draws
            else:
                seeker.drawn[n_drawn] = find_span(spans, n_spans, self.allowed[deck[i]])
                n_drawn += seeker.drawn[n_drawn].feature == self.allowed[deck[i]]
        gather_deck(deck, seeker.swaps, n_draws)
        if self.gleans:
            return glean(&seeker.gleaner, sample.rows, sample.n_rows, seeker.stand_ins, n_draws)
        return n_drawn

    cdef Split scan_together(self, Py_ssize_t n_drawn) noexcept nogil:
        cdef Seeker* leader = self.seekers[0]
        cdef const Sample* sample = leader.scanner.contest.sample
        cdef const Split* best = &leader.scanner.contest.best
        cdef Py_ssize_t i, total = 0, cost = 0, n_portions = 0, portion
        for i in range(n_drawn):
            total += cost_of_scan(leader, leader.drawn[i])
        # Small portions balance best, but counting wants wide batches.
        portion = max(
            total // (PORTIONS_PER_MEMBER * self.team.size),
            min(total // self.team.size, COUNTED_PER_PORTION * sample.n_rows),
        )
        self.portions[0] = 0
        for i in range(n_drawn):
            cost += cost_of_scan(leader, leader.drawn[i])
            if cost >= portion or i + 1 == n_drawn:
                n_portions += 1
                self.portions[n_portions] = i + 1
                cost = 0
        for i in range(1, self.team.size):
            open_contest(
                &self.seekers[i].scanner.contest, sample, leader.scanner.contest.limits,
                leader.scanner.contest.seed,
            )
        self.team.run(scan_job, <void*>self, n_portions)
        for i in range(1, self.team.size):
            if outranks(&self.seekers[i].scanner.contest.best, best):
                best = &self.seekers[i].scanner.contest.best
        return best[0]


cdef void rotate(
    Span** drawn, Span* spans, Py_ssize_t n_spans, Py_ssize_t n_columns, uint64_t seed
) noexcept nogil:
    """From a random column, in a random direction: either of two tied columns is as likely to win.

    Unlike a shuffle, this reads a very wide table in the order of its memory.
    """
    cdef uint64_t word = scramble(seed)
    cdef Py_ssize_t i, place = 0, first = below(n_columns, word)
    while place < n_spans and spans[place].feature < first:
        place += 1
    for i in range(n_spans):
        place = 0 if place == n_spans else place
        drawn[n_spans - 1 - i if word & 1 else i] = &spans[place]
        place += 1


cdef inline void scan_until_stopped(
    Team team, int member, Scanner* scanner, Span** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Where one feature takes long, look for Ctrl-C before each."""
    cdef Py_ssize_t turn
    if scanner.aim == AT_RANDOM or not is_slow_to_scan(scanner.contest.sample):
        scan_features(scanner, drawn, first, stop)
        return
    for turn in range(first, stop):
        if team.stopped(member):
            return
        scan_features(scanner, drawn, turn, turn + 1)


cdef inline bint is_slow_to_scan(const Sample* sample) noexcept nogil:
    """Some criteria score every threshold in full, over all the outputs or classes."""
    return sample.n_rows * sample.n_lanes > MOST_SCORES_UNCHECKED and (
        sample.statistic == MEDIANS or sample.statistic == OUTPUTS
        or (sample.criterion == MISCLASSIFICATION and sample.n_lanes > FEW_CLASSES)
    )


cdef inline void bring_least_forward(Entry* entries, Py_ssize_t n) noexcept nogil:
    """The others keep their order. Positions are places."""
    cdef Entry least = entries[0]
    cdef Py_ssize_t i
    for i in range(n):
        least = min(least, entries[i])
    memmove(entries + 1, entries, position_of(least) * sizeof(Entry))
    entries[0] = least


cdef Py_ssize_t list_varying(Table table, const Sample* sample, Span* spans) noexcept nogil:
    cdef Py_ssize_t start, feature, n = 0
    cdef uint64_t[2] varying
    cdef uint64_t left
    cdef int word
    for start in range(0, table.n_counted, 16):
        compare_rows(sample, table.codes + start, table.n_counted, varying)
        for word in range(2):
            left = ((varying[word] & 0x7F7F7F7F7F7F7F7FULL) + 0x7F7F7F7F7F7F7F7FULL) | varying[word]
            left &= 0x8080808080808080ULL  # the top bit of each byte that is not zero
            while left:
                feature = start + 8 * word + (lowest_bit(left) >> 3)
                if feature < table.n_counted:
                    spans[n], n = Span(table.by_layout[feature], 1, NULL), n + 1
                left &= left - 1
    for feature in range(table.n_counted, table.n_columns):
        spans[n], n = Span(table.by_layout[feature], 1, NULL), n + 1
    return n


cdef inline void compare_rows(
    const Sample* sample, const uint8_t* codes, size_t width, uint64_t* varying
) noexcept nogil:
    """A byte for each of the next 16 columns, which is zero if all the rows agree."""
    cdef uint64_t[2] first, other
    cdef Py_ssize_t i
    varying[0] = varying[1] = 0
    memcpy(first, codes + sample.rows[0] * width, 16)
    for i in range(1, sample.n_rows):
        memcpy(other, codes + sample.rows[i] * width, 16)
        varying[0] |= first[0] ^ other[0]
        varying[1] |= first[1] ^ other[1]


cdef inline Py_ssize_t cost_of_scan(const Seeker* seeker, const Span* span) noexcept nogil:
    cdef Py_ssize_t n_rows = seeker.scanner.contest.sample.n_rows
    if span.entries == NULL:
        return n_rows
    # Categories are listed in full, and asking that first spares a sparse column's cache miss.
    if span.length == n_rows and seeker.scanner.columns[span.feature].view.categorical:
        return COST_OF_CATEGORY_ENTRY * <Py_ssize_t>span.length
    return COST_OF_ENTRY * <Py_ssize_t>span.length


cdef void scan_job(void* search, Py_ssize_t portion, int member) noexcept nogil:
    scan_until_stopped(
        (<Search>search).team,
        member,
        &(<Search>search).seekers[member].scanner,
        (<Search>search).seekers[0].drawn,
        (<Search>search).portions[portion],
        (<Search>search).portions[portion + 1],
    )
