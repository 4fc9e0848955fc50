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


cdef Topics checked_topics(Documents documents, const float[:, ::1] table, int count) except *:
    require(count > 0 and table.shape[0] == documents.n_words and table.shape[1] == padded(count),
            "the topics do not match the vocabulary")
    return Topics(&table[0, 0], count, table.shape[1])


cdef inline bint has_shape(const float[:, ::1] array, Py_ssize_t rows, Py_ssize_t columns) noexcept:
    return array.shape[0] == rows and array.shape[1] == columns


def infer_topics(Documents documents not None, const float[:, ::1] table not None, int n_topics,
                 const float[:, ::1] alphas not None, const int32_t[::1] group, const float[:, ::1] tilts,
                 float[:, ::1] topic_counts not None, int most_sweeps, float tolerance, bint collapsed, int threads):
    """Updates `topic_counts`, and returns the bounds, e and n / Z. `group` picks each document's row of `alphas`."""
    cdef Topics topics = checked_topics(documents, table, n_topics)
    cdef Py_ssize_t n = documents.size, place, d, g
    require(most_sweeps > 0, "there must be at least one sweep")
    require(alphas.shape[0] > 0 and alphas.shape[1] == topics.padded and has_shape(topic_counts, n, topics.padded)
            and (tilts is None or has_shape(tilts, n, topics.padded)), "the arrays do not match the topics")
    cdef bint grouped = group is not None, tilted = tilts is not None
    if grouped:
        require(group.shape[0] == n, "the groups and the documents differ in number")
        require_indices(group, alphas.shape[0], "groups")
    cdef Arena arena = Arena()
    cdef Prior* priors = <Prior*>arena.take(alphas.shape[0] * sizeof(Prior) // 4)
    for g in range(alphas.shape[0]):
        priors[g] = Prior(&alphas[g, 0], kernels.log_beta(&alphas[g, 0], n_topics))
    results = np.empty(n), np.zeros((n, topics.padded), np.float32), np.empty(documents.entries, np.float32)
    cdef double[::1] bounds = results[0]
    cdef float[:, ::1] weights = results[1]
    cdef float[::1] ratios = results[2]
    cdef Sweeps sweeps = Sweeps(most_sweeps, tolerance, collapsed)
    threads = team(threads, min(n, documents.entries * most_sweeps // 2048))
    cdef Py_ssize_t each = 2 * topics.padded + 4 * PAD
    cdef float* scratch = <float*>arena.take(threads * each)
    # Long documents go first, so that none is left for one thread at the end.
    cdef int chunk = 1 if documents.most_words * n > 8 * documents.entries else 1 + min(7, n // 64)
    for place in prange(n, nogil=True, num_threads=threads, schedule="dynamic", chunksize=chunk):
        d = documents.longest_first[place]
        bounds[d] = kernels.infer_topics(topics, documents.at(d), priors[group[d] if grouped else 0],
                                         &tilts[d, 0] if tilted else <const float*>NULL, sweeps, &topic_counts[d, 0],
                                         &weights[d, 0], &ratios[documents.start[d]], scratch + threadid() * each)
    return results


def expected_counts(Documents documents not None, const float[:, ::1] rows not None, const float[::1] ratios,
                    const float[:, ::1] table, int threads):
    """[words, padded topics], from e, n / Z and the topics, or with None for the last two, from sLDA's phi."""
    cdef bint implicit = ratios is not None
    cdef Py_ssize_t width = rows.shape[1], w, first
    require(width % PAD == 0 and rows.shape[0] == (documents.size if implicit else documents.entries),
            "the rows do not match the documents")
    require(not implicit or (ratios.shape[0] == documents.entries and table is not None
                             and has_shape(table, documents.n_words, width)), "the arrays do not match the documents")
    documents.index_words()
    result = np.empty((documents.n_words, width))
    cdef double[:, ::1] counts = result
    cdef const int32_t* row = &documents.word_document[0] if implicit else &documents.word_entry[0]
    cdef const float* factors = &ratios[0] if implicit else <const float*>&documents.counts[0]
    threads = team(threads, documents.entries // 8192)
    for w in prange(documents.n_words, nogil=True, num_threads=threads, schedule="dynamic", chunksize=32):
        first = documents.word_start[w]
        memset(&counts[w, 0], 0, 8 * width)
        kernels.count_word(&rows[0, 0], width, row + first, factors, &documents.word_entry[first],
                           documents.word_start[w + 1] - first,
                           &table[w, 0] if implicit else <const float*>NULL, &counts[w, 0])
    return result


def infer_softmax(Documents documents not None, const float[:, ::1] table not None, int n_topics,
                  const float[::1] alpha not None, const float[:, ::1] zeta not None,
                  const int32_t[::1] labels not None, float[:, ::1] phi not None, float[:, ::1] topic_counts not None,
                  bint fresh, int sweeps, bint differentiate, int threads):
    """Updates `phi` and `topic_counts`, and returns the bounds and, if asked, each document's gradient in zeta."""
    cdef Topics topics = checked_topics(documents, table, n_topics)
    cdef Py_ssize_t n = documents.size, classes = zeta.shape[0], place, d
    require(alpha.shape[0] == zeta.shape[1] == topics.padded and has_shape(phi, documents.entries, topics.padded)
            and has_shape(topic_counts, n, topics.padded) and labels.shape[0] == n,
            "the arrays do not match the topics")
    require_indices(labels, classes, "labels")
    cdef Softmax softmax = Softmax(&zeta[0, 0], classes, padded(classes))
    cdef Prior prior = Prior(&alpha[0], kernels.log_beta(&alpha[0], n_topics))
    results = np.empty(n), np.empty((n * differentiate, classes, topics.padded), np.float32)
    cdef double[::1] bounds = results[0]
    cdef float[:, :, ::1] gradients = results[1]
    threads = team(threads, n)
    cdef Py_ssize_t each = ((documents.most_words + 3) * (topics.padded + padded(classes))
                            + 2 * topics.padded * padded(classes))
    cdef Arena arena = Arena()
    cdef float* scratch = <float*>arena.take(threads * each)
    for place in prange(n, nogil=True, num_threads=threads, schedule="dynamic"):
        d = documents.longest_first[place]
        bounds[d] = kernels.infer_softmax(topics, documents.at(d), prior, softmax, labels[d], fresh, sweeps,
                                          &phi[documents.start[d], 0], &topic_counts[d, 0],
                                          &gradients[d, 0, 0] if differentiate else <float*>NULL,
                                          scratch + threadid() * each)
    return results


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


def normalise_topics(const double[:, ::1] expected not None, int n_topics, double smoothing, float least, int threads):
    """The table of topics in proportion to `expected` plus `smoothing`. A topic with no mass at all is uniform."""
    cdef Py_ssize_t n_words = expected.shape[0], width = expected.shape[1], run, w, k
    require(0 < n_topics and width == padded(n_topics) and n_words > 0, "the counts do not match the topics")
    cdef Py_ssize_t runs = blocks_of(n_words, 512)
    cdef double[:, ::1] partial = np.zeros((runs, width))
    threads = team(threads, n_words * width // 65536)
    for run in prange(runs, nogil=True, num_threads=threads, schedule="static"):
        for w in range(run * 512, min(run * 512 + 512, n_words)):
            for k in range(width):
                partial[run, k] = partial[run, k] + expected[w, k]
    totals = np.sum(partial, axis=0) + n_words * smoothing
    cdef double[::1] added = np.where(totals > 0, smoothing, 1.0), scale = 1 / np.where(totals > 0, totals, n_words)
    result = np.empty((n_words, width), np.float32)
    cdef float[:, ::1] table = result
    for w in prange(n_words, nogil=True, num_threads=threads, schedule="static"):
        for k in range(n_topics):
            table[w, k] = max(<float>((expected[w, k] + added[k]) * scale[k]), least)
        for k in range(n_topics, width):
            table[w, k] = 0
    return result


def shake(double[:, ::1] expected not None, double[:, ::1] previous not None, const float[::1] noise not None,
          double momentum, double amount, int threads):
    """Moves `expected` on along its last change, with noise that grows as its root. `previous` gets the old values."""
    cdef Py_ssize_t width = expected.shape[1], w, k
    require(previous.shape[0] == expected.shape[0] and previous.shape[1] == width
            and noise.shape[0] >= expected.shape[0] * width, "the arrays differ in shape")
    cdef double count, moved
    threads = team(threads, noise.shape[0] // 65536)
    for w in prange(expected.shape[0], nogil=True, num_threads=threads, schedule="static"):
        for k in range(width):
            count = expected[w, k]
            moved = max(count + momentum * (count - previous[w, k]), 0.3 * count)
            previous[w, k] = count
            expected[w, k] = max(moved + amount * sqrtf(<float>moved) * noise[w * width + k], 0.0)
