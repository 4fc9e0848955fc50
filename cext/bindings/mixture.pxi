# Mixtures: packing, the E step and the statistics.

cdef enum:
    TASK_ROWS = 192       # rows that a thread takes at a time
    SEGMENT_PAIRS = 65536  # pairs sorted together; their rows fit in cache even if each keeps every component
    TASK_KEYS = 16
    MOST_FEATURES = 8192  # past this, rounding alone would overflow the screen's narrowest sums


# Limits on a component's reach, past which it is remote: see kernels/mixtures/posterior.hpp. Within them, rounding
# moves a Gaussian's score by about 0.0001 nat, and a squared distance by about 0.00003 of itself.
REMOTE_DEVIATIONS = 1024
REMOTE_DISTANCES = 256


cdef Rows rows_of(array, Py_ssize_t n_rows, Py_ssize_t dims) except *:
    """The caller must hold on to the array."""
    require(array.shape == (n_rows, dims), "the rows differ in number or width from what is expected")
    cdef const float[:, ::1] narrow
    cdef const double[:, ::1] wide
    if array.dtype == np.float64:
        wide = array
        return Rows(&wide[0, 0], dims, True)
    narrow = array
    return Rows(&narrow[0, 0], dims, False)


cdef inline Rows rows_from(Rows rows, Py_ssize_t first) noexcept nogil:
    return Rows(<const char*>rows.values + first * rows.dims * (8 if rows.wide else 4), rows.dims, rows.wide)


class NonFiniteRow(ValueError):
    """Its argument is the row's place in the batch."""


cdef raise_first_fault(const int32_t* faults, Py_ssize_t tasks, Py_ssize_t task_rows):
    cdef Py_ssize_t task
    for task in range(tasks):
        if faults[task] >= 0:
            raise NonFiniteRow(task * task_rows + faults[task])


cdef class RowResults:
    """Room for each row's log-likelihood and best component, where they are wanted."""

    cdef object log_likelihood, best
    cdef double* scores
    cdef int32_t* winners

    def __cinit__(self, Py_ssize_t n, bint wants_scores, bint wants_best):
        if wants_scores:
            self.log_likelihood = np.empty(n)
            self.scores = <double*>start_of(self.log_likelihood)
        if wants_best:
            self.best = np.empty(n, np.int32)
            self.winners = <int32_t*>start_of(self.best)

    cdef double* scores_from(self, Py_ssize_t first) noexcept nogil:
        return self.scores + first if self.scores != NULL else self.scores

    cdef int32_t* best_from(self, Py_ssize_t first) noexcept nogil:
        return self.winners + first if self.winners != NULL else self.winners


cdef class Posterior:
    """A batch's log-likelihoods, best components, and responsibilities in compressed rows.

    The pairs are read-only, so the drivers that take them need not check their indices.
    """

    cdef readonly object log_likelihood, best, start, component, responsibility
    cdef readonly int components
    cdef Py_ssize_t rows
    cdef Pairs pairs

    cdef allocate(self, start):
        cdef int32_t[::1] starts = start
        self.rows = starts.shape[0] - 1
        cdef int32_t[::1] components = np.empty(starts[self.rows] + 1, np.int32)
        cdef float[::1] responsibilities = np.empty(starts[self.rows] + 1, np.float32)
        self.pairs = Pairs(&starts[0], &components[0], &responsibilities[0])
        self.start = start
        self.component = components.base[:starts[self.rows]]
        self.responsibility = responsibilities.base[:starts[self.rows]]
        for array in (start, components.base, self.component):
            array.flags.writeable = False

    def write_dense(self, out, int threads):
        """Into zeros of either float type. Each row's responsibilities are scaled to sum to 1 in float64."""
        require(out.shape == (self.rows, self.components) and out.dtype in (np.float32, np.float64),
                "the output does not fit")
        cdef bint wide = out.dtype == np.float64
        cdef void* start = start_of(out)
        cdef Pairs pairs = self.pairs
        cdef Py_ssize_t i, j, place
        cdef double total
        threads = team(threads, out.size // 2**16)
        for i in prange(self.rows, nogil=True, num_threads=threads, schedule="static"):
            total = 0
            for j in range(pairs.start[i], pairs.start[i + 1]):
                total = total + pairs.responsibility[j]
            for j in range(pairs.start[i], pairs.start[i + 1]):
                place = i * self.components + pairs.component[j]
                if wide:
                    (<double*>start)[place] = pairs.responsibility[j] / total
                else:
                    (<float*>start)[place] = <float>(pairs.responsibility[j] / total)

    @staticmethod
    def of_labels(const int32_t[::1] labels not None, int components):
        """Each row belongs wholly to one component."""
        require_indices(labels, components, "labels")
        cdef Posterior result = Posterior()
        cdef Py_ssize_t i
        result.components = components
        result.allocate(np.arange(labels.shape[0] + 1, dtype=np.int32))
        for i in range(labels.shape[0]):
            result.pairs.component[i], result.pairs.responsibility[i] = labels[i], 1
        return result

    @staticmethod
    def joined(parts):
        """The pairs of several batches as those of one."""
        cdef Posterior part, whole = Posterior()
        cdef Py_ssize_t at = 0, size
        require(len(parts) > 0 and all([isinstance(each, Posterior) and each.components > 0 for each in parts]),
                "only computed posteriors can be joined")
        whole.components = parts[0].components
        start = np.cumsum(np.concatenate([[0]] + [np.diff(part.start) for part in parts]))
        require(start[len(start) - 1] < INDEX_LIMIT, "too many pairs for one batch")
        whole.allocate(start.astype(np.int32))
        for part in parts:
            require(part.components == whole.components, "the batches come from different mixtures")
            size = part.pairs.start[part.rows]
            memcpy(whole.pairs.component + at, part.pairs.component, 4 * size)
            memcpy(whole.pairs.responsibility + at, part.pairs.responsibility, 4 * size)
            at += size
        return whole


cdef class PosteriorParts:
    """A posterior that tasks are computing. Each one's pairs wait in memory of just their size until all are known."""

    cdef RowResults rows
    cdef Arena arena
    cdef Py_ssize_t[::1] edges
    cdef int32_t[::1] starts
    cdef Py_ssize_t tasks
    cdef int32_t* faults
    cdef char** kept

    def __cinit__(self, Py_ssize_t[::1] edges not None):
        """A task has the rows between two `edges`."""
        cdef Py_ssize_t tasks = edges.shape[0] - 1
        self.edges, self.arena, self.rows = edges, Arena(), RowResults(edges[tasks], True, True)
        self.starts = np.zeros(edges[tasks] + 1, np.int32)
        self.faults, self.kept = <int32_t*>self.arena.take(tasks), <char**>calloc(tasks + 1, sizeof(char*))
        if self.kept == NULL:
            raise MemoryError()
        self.tasks = tasks

    def __dealloc__(self):
        cdef Py_ssize_t task
        for task in range(self.tasks):
            free(self.kept[task])
        free(self.kept)

    cdef void keep(self, Py_ssize_t task, int fault, Pairs pairs) noexcept nogil:
        self.faults[task] = fault
        if fault >= 0:
            return
        cdef Py_ssize_t first = self.edges[task], size = self.edges[task + 1] - first, count = pairs.start[size]
        memcpy(&self.starts[first + 1], pairs.start + 1, 4 * size)
        self.kept[task] = <char*>malloc(8 * count + 1)
        if self.kept[task] != NULL:
            memcpy(self.kept[task], pairs.component, 4 * count)
            memcpy(self.kept[task] + 4 * count, pairs.responsibility, 4 * count)

    cdef Posterior joined(self, int components, int threads):
        cdef Py_ssize_t task, i, first, size
        for task in range(self.tasks):
            if self.faults[task] >= 0:
                raise NonFiniteRow(self.edges[task] + self.faults[task])
            if self.kept[task] == NULL:
                raise MemoryError()
            for i in range(self.edges[task] + 1, self.edges[task + 1] + 1):
                self.starts[i] += self.starts[self.edges[task]]
        cdef Posterior result = Posterior()
        result.components, result.log_likelihood, result.best = components, self.rows.log_likelihood, self.rows.best
        result.allocate(self.starts.base)
        for task in prange(self.tasks, nogil=True, num_threads=threads, schedule="static"):
            first = self.starts[self.edges[task]]
            size = self.starts[self.edges[task + 1]] - first
            memcpy(result.pairs.component + first, self.kept[task], 4 * size)
            memcpy(result.pairs.responsibility + first, self.kept[task] + 4 * size, 4 * size)
        return result


@cache
def dithers(dims):
    return np.random.default_rng(0).uniform(-0.5, 0.5, (2, 2 * (dims + PAD))).astype(np.float32)


cdef class Candidates:
    """For each cell of a partition of space, the components that its rows are scored under."""

    cdef const int32_t[::1] start, component
    cdef Py_ssize_t components, most

    def __cinit__(self, start, component, Py_ssize_t components):
        """Cell c's are `component[start[c]:start[c + 1]]`."""
        self.start, self.component = np.array(start, np.int32), np.array(component, np.int32)
        require(start[0] == 0 and np.diff(start).min() > 0 and start[len(start) - 1] == len(component),
                "every cell needs a candidate")
        require_indices(self.component, components, "candidates")
        self.components, self.most = components, np.diff(start).max()


cdef class PackedMixture:
    """A mixture laid out for the instruction set in use. Without `variances`, a score is minus a squared distance.

    `screen` is None, or the columns' (scale, square_mean, square_scale), as kernels/mixtures/screen.hpp has them.
    """

    cdef Mixture m
    cdef const Kernels* kernels
    cdef Arena arena

    def __cinit__(self, const double[::1] log_weights not None, const double[:, ::1] means not None,
                  const double[:, ::1] variances, centre, screen, int threads):
        cdef Py_ssize_t count = means.shape[0], dims = means.shape[1], k
        cdef bint is_euclidean = variances is None
        require(0 < count < INDEX_LIMIT // TASK_ROWS and 0 < dims < 2**24, "the mixture's size is out of range")
        require(log_weights.shape[0] == count and len(centre) == dims, "the mixture's arrays differ in shape")
        require(is_euclidean or (variances.shape[0] == count and variances.shape[1] == dims),
                "the mixture's arrays differ in shape")
        cdef Py_ssize_t all_components = padded(count), all_dims = padded(dims)
        cdef Arena arena = Arena()
        cdef Mixture* m = &self.m
        self.arena, self.kernels = arena, kernels
        m.components, m.dims, m.padded_components, m.padded_dims = count, dims, all_components, all_dims
        m.features = all_dims if is_euclidean else 2 * all_dims
        m.screened = screen is not None and kernels.screen_pays and m.features <= MOST_FEATURES
        m.centre = arena.padded_copy(centre, all_dims, 0)
        m.constants = arena.padded_copy((), all_components, -np.inf)
        m.reach, m.means = <float*>arena.take(all_components, True), &means[0, 0]
        cdef const int32_t[::1] numbers = np.arange(count, dtype=np.int32)
        m.numbers = &numbers[0]
        arena.arrays += [means, numbers]
        m.remote_square, m.remote_ratio = (0, REMOTE_DISTANCES**2) if is_euclidean else (REMOTE_DEVIATIONS**2, 0)
        m.by_component = <float*>arena.take(count * 2 * all_dims)
        m.by_dimension = <float*>arena.take(all_components * 2 * dims, count < all_components)
        if m.screened:
            m.scale = arena.padded_copy(screen[0], all_dims, 1)
            m.square_mean = arena.padded_copy(screen[1], all_dims, 0)
            m.square_scale = arena.padded_copy(screen[2], all_dims, 1)
            m.feature_dither = arena.padded_copy(dithers(dims)[0], m.features, 0)
            m.weight_dither = arena.padded_copy(dithers(dims)[1], m.features, 0)
            m.codes = <int32_t*>arena.take(all_components * m.features // 2, count < all_components)
            m.code_start = <int32_t*>arena.take(all_components, True)
            m.code_step = arena.padded_copy((), all_components, 0)
            m.code_slack = arena.padded_copy((), all_components, 0)
            m.code_constant = arena.padded_copy((), all_components, -np.inf)

        threads = team(threads, count * dims // 16384)
        cdef Py_ssize_t each = self.kernels.pack_scratch(m[0])
        cdef float* scratch = <float*>arena.take(threads * each)
        for k in prange(count, nogil=True, num_threads=threads, schedule="static"):
            self.kernels.pack_component(m[0], k, log_weights[k], &means[k, 0],
                                        <const double*>NULL if is_euclidean else &variances[k, 0],
                                        scratch + threadid() * each)
        m.largest_reach = 0
        for k in range(count):
            m.largest_reach = max(m.largest_reach, m.reach[k])

    def scores(self, array, float cutoff, bint wants_scores, bint wants_best, int threads):
        """The log-likelihoods and best components of `posterior`, without keeping the responsibilities."""
        cdef Py_ssize_t n = len(array), tasks = blocks_of(n, TASK_ROWS), task, first
        cdef Rows rows = rows_of(array, n, self.m.dims)
        require(cutoff >= 0, "the cutoff is negative")
        cdef RowResults results = RowResults(n, True, True)
        threads = team(threads, tasks)
        cdef Py_ssize_t capacity = padded(min(n, TASK_ROWS) * self.m.components) + PAD
        cdef Py_ssize_t working = self.kernels.posterior_scratch(self.m)
        cdef Py_ssize_t each = working + 2 * capacity + padded(TASK_ROWS + 1)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each + tasks)
        cdef int32_t* faults = <int32_t*>scratch + threads * each
        cdef float* own
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
            first, own = task * TASK_ROWS, scratch + threadid() * each
            faults[task] = self.kernels.posterior(self.m, rows_from(rows, first), min(<Py_ssize_t>TASK_ROWS, n - first),
                                                  cutoff, results.scores + first, results.winners + first,
                                                  pairs_at(own + working, capacity), own)
        raise_first_fault(faults, tasks, TASK_ROWS)
        return results.log_likelihood, results.best

    def posterior(self, array, float cutoff, int threads, Candidates candidates=None, const int32_t[::1] cells=None):
        """Keeps the components within `cutoff` nats of each row's best.

        Given each row's cell, only that cell's `candidates` are scored. Rows of one cell should come together.
        """
        cdef Py_ssize_t n = len(array), task, first, size, me, listed
        cdef Rows rows = rows_of(array, n, self.m.dims)
        cdef bint is_truncated = candidates is not None
        cdef Mixture scored = self.m
        cuts = np.arange(0, n + TASK_ROWS, TASK_ROWS) if not is_truncated else self.cuts_at(candidates, cells, n)
        cdef Py_ssize_t[::1] edges = cuts
        cdef Py_ssize_t tasks = edges.shape[0] - 1
        edges[tasks] = n
        if is_truncated:
            scored.components, scored.padded_components = candidates.most, padded(candidates.most)
        require(n * scored.components < INDEX_LIMIT, "too many rows for one batch")
        require(cutoff >= 0, "the cutoff is negative")
        cdef PosteriorParts parts = PosteriorParts(edges)

        threads = team(threads, tasks)
        cdef Py_ssize_t capacity = padded(min(n, TASK_ROWS) * scored.components) + PAD
        cdef Py_ssize_t working = self.kernels.posterior_scratch(scored)
        cdef Py_ssize_t part_at = working + 2 * capacity + padded(TASK_ROWS + 1)
        cdef Py_ssize_t each = part_at + is_truncated * self.kernels.part_scratch(self.m, scored.components)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each)
        cdef Pairs pairs
        cdef Mixture m
        cdef int fault
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
            first = edges[task]
            size = edges[task + 1] - first
            me = threadid() * each
            pairs = pairs_at(scratch + me + working, capacity)
            m = self.m
            if is_truncated:
                listed = candidates.start[cells[first]]
                m = self.kernels.part_of(self.m, &candidates.component[listed],
                                         candidates.start[cells[first] + 1] - listed, scratch + me + part_at)
            fault = self.kernels.posterior(m, rows_from(rows, first), size, cutoff, parts.rows.scores + first,
                                           parts.rows.winners + first, pairs, scratch + me)
            if fault < 0 and is_truncated:
                renumber(parts.rows.winners + first, size, m.numbers)
                renumber(pairs.component, pairs.start[size], m.numbers)
            parts.keep(task, fault, pairs)
        return parts.joined(self.m.components, threads)

    cdef cuts_at(self, Candidates candidates, const int32_t[::1] cells, Py_ssize_t n):
        """The edges of tasks whose rows each share a cell."""
        require(cells is not None and 0 < n == cells.shape[0] and candidates.components == self.m.components,
                "the cells or the candidates do not match")
        require_indices(cells, candidates.start.shape[0] - 1, "cells")
        cdef Py_ssize_t i, last = 0
        cuts = [0]
        for i in range(1, n):
            if cells[i] != cells[last] or i - last == TASK_ROWS:
                cuts.append(i)
                last = i
        return np.array(cuts + [n], np.intp)


cdef inline void renumber(int32_t* places, Py_ssize_t count, const int32_t* numbers) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        places[i] = numbers[places[i]]


cdef inline Pairs pairs_at(float* memory, Py_ssize_t capacity) noexcept nogil:
    return Pairs(<int32_t*>memory + 2 * capacity, <int32_t*>memory + capacity, memory)


cdef inline Members members_at(float* memory, Py_ssize_t capacity) noexcept nogil:
    return Members(<int32_t*>memory + 2 * capacity, <int32_t*>memory + capacity, memory)


cdef class SortedPairs:
    """A posterior's pairs by key, group * components + component, in segments of consecutive rows."""

    cdef Arena arena
    cdef Members* segments
    cdef Py_ssize_t[::1] edges
    cdef Py_ssize_t count

    def __cinit__(self, Posterior posterior not None, const int32_t[::1] group, Py_ssize_t keys,
                  const float[::1] weights, Py_ssize_t segment_pairs, int threads):
        require(posterior.components > 0 and keys % posterior.components == 0 and 0 < keys < INDEX_LIMIT,
                "the keys are not whole groups of components")
        require(weights is None or weights.shape[0] == posterior.rows, "the weights and the rows differ in number")
        if group is not None:
            require(group.shape[0] == posterior.rows, "the groups and the rows differ in number")
            require_indices(group, keys // posterior.components, "groups")
        edges = [0, posterior.rows]
        if posterior.pairs.start[posterior.rows] > segment_pairs:
            cuts = np.searchsorted(posterior.start, np.arange(0, posterior.pairs.start[posterior.rows], segment_pairs))
            edges = np.union1d(edges, cuts)
        self.edges = np.array(edges, np.intp)
        self.count = self.edges.shape[0] - 1
        self.arena = Arena()
        self.segments = <Members*>self.arena.take(self.count * sizeof(Members) // 4)
        cdef float* memory = <float*>self.arena.take(2 * <Py_ssize_t>posterior.pairs.start[posterior.rows]
                                                     + self.count * (keys + 1))
        cdef const int32_t* groups = <const int32_t*>NULL if group is None else &group[0]
        cdef const float* row_weights = <const float*>NULL if weights is None else &weights[0]
        cdef Py_ssize_t s, before
        for s in prange(self.count, nogil=True, num_threads=team(threads, self.count), schedule="dynamic"):
            before = posterior.pairs.start[self.edges[s]]
            self.segments[s] = members_at(memory + 2 * before + s * (keys + 1),
                                          posterior.pairs.start[self.edges[s + 1]] - before)
            kernels.sort_pairs(posterior.pairs, self.edges[s], self.edges[s + 1], groups, posterior.components, keys,
                               row_weights, self.segments[s])


def accumulate(rows, Posterior posterior not None, const float[::1] weights,
               const int32_t[::1] group, const double[:, ::1] anchors not None, double[::1] counts not None,
               double[:, ::1] first not None, second not None, int threads):
    """Adds the rows' statistics about `anchors`. Each group of rows has its own run of components in the output.

    `second` is [keys, columns] for the squares of the offsets, or [keys, columns, columns] for all their products.
    """
    cdef Py_ssize_t keys = counts.shape[0], dims = anchors.shape[1], task, s, key
    cdef Rows values = rows_of(rows, posterior.rows, dims), part
    cdef bint is_full = second.ndim == 3
    require(anchors.shape[0] == posterior.components, "the anchors have the wrong shape")
    require(first.shape[0] == keys and first.shape[1] == dims and second.shape == (keys, dims, dims)[:2 + is_full]
            and second.flags.c_contiguous, "the statistics have the wrong shape")
    cdef double[:, ::1] moments = second.reshape(keys, -1)
    cdef Py_ssize_t segment_pairs = max(<Py_ssize_t>SEGMENT_PAIRS, 4 * keys)
    cdef SortedPairs by_key = SortedPairs(posterior, group, keys, weights, segment_pairs, threads)
    cdef Py_ssize_t size = max(1, min(<Py_ssize_t>TASK_KEYS, keys // 16)), tasks = blocks_of(keys, size)
    threads = team(threads, min(tasks, posterior.pairs.start[posterior.rows] * moments.shape[1] // 32768))
    cdef Py_ssize_t each = kernels.products_scratch(dims) if is_full else 0
    cdef float* scratch = <float*>by_key.arena.take(threads * each, True)
    cdef const double* anchor
    for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
        for s in range(by_key.count):
            part = rows_from(values, by_key.edges[s])
            for key in range(task * size, min((task + 1) * size, keys)):
                if by_key.segments[s].start[key] == by_key.segments[s].start[key + 1]:
                    continue
                anchor = &anchors[key % posterior.components, 0]
                if is_full:
                    kernels.accumulate_products(part, by_key.segments[s], key, anchor, &counts[key], &first[key, 0],
                                                &moments[key, 0], scratch + threadid() * each)
                else:
                    kernels.accumulate(part, by_key.segments[s], key, anchor, &counts[key], &first[key, 0],
                                       &moments[key, 0])
