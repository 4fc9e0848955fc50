# Topic models: inference over documents, expected counts over words, and the supervised models' steps.

cdef class Documents:
    """A batch of documents, from compressed rows that are copied and checked once."""

    cdef int32_t[::1] start, words, longest_first
    cdef float[::1] counts
    cdef double[::1] totals
    # The entries by word: each one's document, and its place in `counts`.
    cdef int32_t[::1] word_start, word_document, word_entry
    cdef readonly Py_ssize_t size, entries, n_words
    cdef Py_ssize_t most_words

    def __cinit__(self, start, words, counts, Py_ssize_t n_words):
        self.size, self.entries, self.n_words = len(start) - 1, len(words), n_words
        sizes = np.diff(start)
        require(0 < n_words < INDEX_LIMIT and self.entries < INDEX_LIMIT and self.size >= 0,
                "the batch's size is out of range")
        require(start[0] == 0 and start[self.size] == self.entries == len(counts) and (sizes >= 0).all(),
                "the documents' starts do not match their words")
        narrow = np.array(words, np.int32)
        require(getattr(words, "dtype", None) == np.int32 or np.array_equal(narrow, words),
                "a word number is out of range")
        self.start, self.words, self.counts = np.array(start, np.int32), narrow, np.array(counts, np.float32)
        require_indices(self.words, n_words, "word numbers")
        self.longest_first = np.argsort(-sizes, kind="stable").astype(np.int32)
        self.most_words = sizes.max(initial=0)
        self.totals = np.zeros(self.size)
        self.word_start = None
        cdef Py_ssize_t d, j
        cdef double total
        for d in range(self.size):
            total = 0
            for j in range(self.start[d], self.start[d + 1]):
                total += self.counts[j]
            self.totals[d] = total

    @property
    def lengths(self):
        return np.array(self.totals)

    cdef inline Document at(self, Py_ssize_t d) noexcept nogil:
        cdef Py_ssize_t first = self.start[d]
        return Document(&self.words[first], &self.counts[first], self.start[d + 1] - first, self.totals[d])

    cdef index_words(self):
        if self.word_start is not None:
            return
        cdef int32_t[::1] places = np.zeros(self.n_words + 2, np.int32)
        cdef int32_t[::1] document = np.empty(self.entries, np.int32), entry = np.empty(self.entries, np.int32)
        cdef Py_ssize_t d, j, place
        for j in range(self.entries):
            places[self.words[j] + 2] += 1
        for j in range(2, self.n_words + 2):
            places[j] += places[j - 1]
        for d in range(self.size):
            for j in range(self.start[d], self.start[d + 1]):
                place = places[self.words[j] + 1]
                places[self.words[j] + 1] += 1
                document[place], entry[place] = d, j
        self.word_document, self.word_entry, self.word_start = document, entry, places


cdef class PackedTopics:
    """Each word's probability under each topic, as [words][padded topics]."""

    cdef float[:, ::1] table
    cdef readonly int n_topics

    def __init__(self, probabilities):
        n_words, self.n_topics = np.shape(probabilities)
        self.table = padded_rows(probabilities, n_words, self.n_topics)

    @property
    def probabilities(self):
        """[words, topics], as a view."""
        return self.table.base[:, :self.n_topics]

    @staticmethod
    def from_counts(const float[:, ::1] counts not None, const int32_t[::1] rows not None,
                    const float[::1] added not None, const float[::1] scale not None, float least, int threads):
        """(counts + added) * scale, at these rows. A row past the last stands for a word with no counts."""
        cdef Py_ssize_t n_words = rows.shape[0], n_topics = counts.shape[1], width = padded(n_topics), w, k
        require(n_words > 0 and 0 < n_topics == added.shape[0] == scale.shape[0], "the arrays differ in shape")
        require_indices(rows, counts.shape[0] + 1, "rows")
        cdef const float[::1] zeros = np.zeros(n_topics, np.float32)
        cdef float[:, ::1] table = np.empty((n_words, width), np.float32)
        cdef const float* row
        threads = team(threads, n_words * width // 65536)
        for w in prange(n_words, nogil=True, num_threads=threads, schedule="static"):
            row = &counts[rows[w], 0] if rows[w] < counts.shape[0] else &zeros[0]
            for k in range(n_topics):
                table[w, k] = max((row[k] + added[k]) * scale[k], least)
            for k in range(n_topics, width):
                table[w, k] = 0
        cdef PackedTopics topics = PackedTopics.__new__(PackedTopics)
        topics.table, topics.n_topics = table, n_topics
        return topics

    cdef Topics over(self, Documents documents) except *:
        require(self.n_topics > 0 and self.table.shape[0] == documents.n_words, "the topics are of other words")
        return Topics(&self.table[0, 0], self.n_topics, self.table.shape[1])


def sum_counts(const float[:, ::1] counts not None, float smoothing, int threads):
    """Each topic's total, and the sum of log(1 + count / smoothing)."""
    cdef Py_ssize_t n_words = counts.shape[0], n_topics = counts.shape[1], runs = blocks_of(n_words, 512), run
    require(n_topics > 0 and smoothing > 0, "there must be topics and smoothing")
    cdef double[:, ::1] totals = np.zeros((runs, padded(n_topics)))
    cdef double[::1] logs = np.empty(runs)
    threads = team(threads, n_words * n_topics // 65536)
    for run in prange(runs, nogil=True, num_threads=threads, schedule="static"):
        logs[run] = kernels.sum_counts(&counts[run * 512, 0], min(512, n_words - run * 512), n_topics, smoothing,
                                       &totals[run, 0])
    return totals.base[:, :n_topics].sum(axis=0), logs.base.sum()


cdef class TopicFactors:
    """Inference's result for a batch: phi_dwk = beta_kw weights_dk ratios_dw / n_dw."""

    cdef Documents documents
    cdef PackedTopics packed
    cdef float[:, ::1] padded_weights
    cdef float[::1] entry_ratios
    cdef int32_t[:, ::1] live  # or None, if no topics were dropped

    @property
    def weights(self):
        return self.padded_weights.base[:, :self.packed.n_topics]

    @property
    def ratios(self):
        return self.entry_ratios.base

    def count_words(self, float[:, ::1] counts not None, int threads):
        """Adds the sum of n phi to `counts`, [words, topics]."""
        require(self.documents is not None, "there was no inference")
        count_words(self.documents, self.packed.over(self.documents), self.padded_weights, self.entry_ratios, self.live,
                    counts, threads)


cdef Prior prior_of(Arena arena, const float* alpha, int count) except *:
    return kernels.prior_of(alpha, count, <double*>arena.take(2 * count))


def infer_topics(Documents documents not None, PackedTopics packed not None, alphas, const int32_t[::1] group, tilts,
                 start, int most_sweeps, float tolerance, float negligible, int threads):
    """Returns the topic counts, the bounds and the factors. `group` picks each document's row of `alphas`."""
    cdef Topics topics = packed.over(documents)
    cdef Py_ssize_t n = documents.size, n_groups = len(alphas), place, d, g
    require(most_sweeps > 0 and n_groups > 0, "there must be at least one sweep and one alpha")
    cdef bint grouped = group is not None, tilted = tilts is not None
    if grouped:
        require(group.shape[0] == n, "the groups and the documents differ in number")
        require_indices(group, n_groups, "groups")
    cdef float[:, ::1] alpha = padded_rows(alphas, n_groups, topics.count)
    cdef const float[:, ::1] tilt = padded_rows(tilts, n, topics.count) if tilted else None
    cdef float[:, ::1] topic_counts = padded_rows(start, n, topics.count)
    cdef float[:, ::1] weights = np.zeros((n, topics.padded), np.float32)
    cdef float[::1] ratios = np.empty(documents.entries, np.float32)
    cdef bint drops = negligible > 0
    cdef int32_t[:, ::1] live = np.empty((n, topics.padded // 4 + 1), np.int32) if drops else None
    cdef double[::1] bounds = np.empty(n)
    cdef Arena arena = Arena()
    cdef Prior* priors = <Prior*>arena.take(n_groups * sizeof(Prior) // 4)
    for g in range(n_groups):
        priors[g] = prior_of(arena, &alpha[g, 0], topics.count)
    cdef Sweeps sweeps = Sweeps(most_sweeps, tolerance, negligible)
    threads = team(threads, min(n, documents.entries * most_sweeps // 2048))
    cdef Py_ssize_t each = kernels.inference_scratch(topics)
    cdef float* scratch = <float*>arena.take(threads * each)
    # Long documents go first, so that none is left for one thread at the end.
    cdef int chunk = 1 if documents.most_words * n > 8 * documents.entries else 1 + min(7, n // 64)
    for place in prange(n, nogil=True, num_threads=threads, schedule="dynamic", chunksize=chunk):
        d = documents.longest_first[place]
        bounds[d] = kernels.infer_topics(topics, documents.at(d), priors[group[d] if grouped else 0],
                                         &tilt[d, 0] if tilted else <const float*>NULL, sweeps, &topic_counts[d, 0],
                                         &weights[d, 0], &ratios[documents.start[d]],
                                         &live[d, 0] if drops else <int32_t*>NULL, scratch + threadid() * each)
    cdef TopicFactors factors = TopicFactors()
    factors.documents, factors.packed, factors.padded_weights, factors.entry_ratios = documents, packed, weights, ratios
    factors.live = live
    return topic_counts.base[:, :topics.count], bounds.base, factors


def count_words_of_phi(Documents documents not None, PackedTopics packed not None, const float[:, ::1] phi not None,
                       float[:, ::1] counts not None, int threads):
    """Adds the sum of n phi to `counts`, [words, topics], from the phi that `infer_softmax` gave."""
    cdef Topics topics = packed.over(documents)
    require(phi.shape[0] == documents.entries and phi.shape[1] == topics.padded, "phi does not match the documents")
    count_words(documents, topics, phi, None, None, counts, threads)


cdef count_words(Documents documents, Topics topics, const float[:, ::1] rows, const float[::1] ratios,
                 const int32_t[:, ::1] live, float[:, ::1] counts, int threads):
    require(counts.shape[0] == documents.n_words and counts.shape[1] == topics.count, "the counts have the wrong shape")
    cdef bint implicit = ratios is not None, dropped = live is not None
    cdef Py_ssize_t w, first, n, each = topics.padded + PAD
    documents.index_words()
    cdef const int32_t* row = &documents.word_document[0] if implicit else &documents.word_entry[0]
    cdef const float* factors = &ratios[0] if implicit else <const float*>&documents.counts[0]
    threads = team(threads, documents.entries // 8192)
    cdef Arena arena = Arena()
    cdef float* scratch = <float*>arena.take(threads * each, True)
    for w in prange(documents.n_words, nogil=True, num_threads=threads, schedule="dynamic", chunksize=32):
        first = documents.word_start[w]
        n = documents.word_start[w + 1] - first
        if dropped:
            kernels.count_word_where_live(topics, &rows[0, 0], &live[0, 0], row + first, factors,
                                          &documents.word_entry[first], n, topics.table + w * topics.padded,
                                          &counts[w, 0], scratch + threadid() * each)
        else:
            kernels.count_word(topics, &rows[0, 0], row + first, factors, &documents.word_entry[first], n,
                               topics.table + w * topics.padded if implicit else <const float*>NULL, &counts[w, 0])


def infer_softmax(Documents documents not None, PackedTopics packed not None, alphas, zetas,
                  const int32_t[::1] labels not None, kept_phi, start, int sweeps, bint differentiate, int threads):
    """Returns the topic counts, the bounds, phi and, if asked, each document's gradient in zeta.

    `kept_phi` is what an earlier call gave, and is updated in place. If it is None, phi starts from `start`.
    """
    cdef Topics topics = packed.over(documents)
    cdef Py_ssize_t n = documents.size, classes = len(zetas), place, d
    cdef bint fresh = kept_phi is None
    if fresh:
        kept_phi = np.zeros((documents.entries, topics.padded), np.float32)
    cdef float[:, ::1] phi = kept_phi
    require(phi.shape[0] == documents.entries and phi.shape[1] == topics.padded and labels.shape[0] == n,
            "the arrays do not match the documents")
    require_indices(labels, classes, "labels")
    cdef float[:, ::1] alpha = padded_rows([alphas], 1, topics.count), zeta = padded_rows(zetas, classes, topics.count)
    cdef float[:, ::1] topic_counts = padded_rows(start, n, topics.count)
    cdef Softmax softmax = Softmax(&zeta[0, 0], classes, padded(classes))
    cdef double[::1] bounds = np.empty(n)
    cdef float[:, :, ::1] gradients = np.empty((n * differentiate, classes, topics.padded), np.float32)
    threads = team(threads, n)
    cdef Py_ssize_t each = kernels.softmax_scratch(topics, softmax, documents.most_words)
    cdef Arena arena = Arena()
    cdef Prior prior = prior_of(arena, &alpha[0, 0], topics.count)
    cdef float* scratch = <float*>arena.take(threads * each)
    for place in prange(n, nogil=True, num_threads=threads, schedule="dynamic"):
        d = documents.longest_first[place]
        bounds[d] = kernels.infer_softmax(topics, documents.at(d), prior, softmax, labels[d], fresh, sweeps,
                                          &phi[documents.start[d], 0], &topic_counts[d, 0],
                                          &gradients[d, 0, 0] if differentiate else <float*>NULL,
                                          scratch + threadid() * each)
    return topic_counts.base[:, :topics.count], bounds.base, kept_phi, gradients.base[:, :, :topics.count]


def max_margin_pass(const double[:, ::1] rows not None, const int32_t[::1] labels not None,
                    const int32_t[::1] order not None, double C, double[:, ::1] multipliers not None,
                    double[:, ::1] weights not None):
    """Updates `multipliers` [rows, classes] and `weights` [columns, classes]. Returns a score's largest change."""
    cdef Py_ssize_t n = rows.shape[0], classes = weights.shape[1]
    require(labels.shape[0] == order.shape[0] == multipliers.shape[0] == n and multipliers.shape[1] == classes
            and weights.shape[0] == rows.shape[1], "the arrays differ in shape")
    require_indices(labels, classes, "labels")
    require_indices(order, n, "places")
    cdef double[::1] scratch = np.empty(classes)
    cdef double change
    with nogil:
        change = kernels.max_margin_pass(&rows[0, 0], n, rows.shape[1], &labels[0], &order[0], classes, C,
                                         &multipliers[0, 0], &weights[0, 0], &scratch[0])
    return change
