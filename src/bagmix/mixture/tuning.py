"""The numbers that tune a fit. Each sets how much work is spent or where a line is drawn, for every family alike.

A term is one row, against one component, in one of the numbers that describe it. It is the unit of work.
"""

# The sample, from which a start is found.
SAMPLED_ROWS_A_COMPONENT = 256
SAMPLED_ROWS_A_COLUMN = 16  # the same, where covariances are full
FEWEST_SAMPLED_ROWS = 2**14
FEWEST_SAMPLED_VALUES = 2**21  # or for k-means fewer rows, if they are so wide that copying them outlasts the passes
LEAST_ORDINARY_SHARE = 1 / 8  # if fewer of its rows lie inside the fences, the fences mean nothing

# The candidates.
MOST_CANDIDATES = 8
CANDIDATE_TERMS = 6e6  # the work that any fit may spend on one step of them all
STEPS_OF_ROWS_A_CANDIDATE = 32  # and it affords one more for each so many steps that its rows would fill
MOST_SPARE_COMPONENTS = 16  # that a candidate brings to its first steps
ROWS_A_SPARE_COLUMN = 12  # that each component needs for each column, and for at least four, if there are spare ones
LIKE_SCALES = 3  # columns whose deviations are within this factor gain nothing by being standardised
DISCRETE_WEIGHT = 8  # a metric counts a column's floor this many times, or a flag would look like the clearest split
LEAST_EIGENVALUE = 1e-4  # of the correlations, so that whitening does not blow up rounding

# A partition: k-means with spare clusters, which are then merged.
SPARE_FACTOR = 32  # clusters for each one wanted, which comes near to Ward's method on the rows themselves
MOST_SPARE_CLUSTERS = 86  # past this there are only as many as the next number gives
SPARE_CLUSTER_TERMS = 2**23  # or as many as this pays for in one pass
LEAST_SPARE_SHARE = 0.4
PARTITIONED_ROWS_A_CLUSTER = 96
CLUSTERS_A_CELL = 96  # k-means++ and merging take time in the square of this
ROWS_A_CELL = 128  # on which the cells are found
OFFERS_A_CLUSTER = 1.4  # the centres that a cell offers, for each that its share of the rows would give it
ROWS_AN_OFFER = 8
OFFER_TERMS = 2**20  # or k-means++ sees as many rows as this pays for
TRIALS_AN_OFFER = 2
LLOYD_PASSES = 5
HARTIGAN_PASSES = 12  # that settle the merged clusters

# The race.
STEP_ROWS_A_COMPONENT = 16  # an online step of this size gains about as much as a pass over all the rows
FEWEST_STEP_ROWS = 2**11
STEP_ROWS_A_COLUMN = 2  # the same, where covariances are full
STEP_PRIOR_A_COLUMN = 0.5  # times the usual prior, in such steps
STEP_MEMORY = 3  # in steps, at first
MEMORY_GROWTH = 0.15  # with each step, so that the estimates settle
SPARE_STEPS = 4  # before a candidate's spare components are merged
SIMPLER_STEPS = 2  # that a candidate makes in a simpler family
LONE_ROWS = 2.5  # a candidate with a component of fewer rows ranks behind the others
FIRST_LAP_STEPS = 2
MORE_LAP_STEPS = 2  # in each later lap
FINAL_STEPS = 100  # at most
REFINING_ROWS_A_COMPONENT = 700  # that the winner reads in further online steps
MOST_SWEEPS = 4  # through the sample

# The guard against collapse.
PRIOR_ROWS = 1.0  # of the pooled covariance, in the covariance of a component that has no rows of its own
PRIOR_FADING = 3  # the prior falls by e for so many rows, for each number that describes a column
FLOOR_REACH = 4  # a floor follows a column's deviation only up to so many times that within its clusters
LOWEST_FLOOR = 1e-12  # as a share of that variance; float32 rows resolve nothing finer
LEAST_MODAL_SHARE = 0.25  # a value that fills more of its column would make a spike that outweighs real clusters

# Noise and the repair. Distances are in deviations, and squared. A usual row lies one away for each column.
NEAR_DISTANCE = 12  # within five times the usual one and this, a row surely belongs to the mixture
FAR_DISTANCE = 48  # beyond five times the usual one, a row may belong to a missing cluster
NOISE_DISTANCE = 400  # and this far beyond, no component explains it
NOISE_NATS = 50  # what a row gains at most by getting a component
MARKER_NATS = 5  # the same for a lone row, or a repeated value such as -9999, which is no cluster
NATS_A_PARAMETER = 2  # what a component may gain by fitting chance. If it gains no more, noise may have it
MOST_FAR_ROWS = 1024
MOST_FAR_GROUPS = 16
SPLIT_GAIN = 0.6  # of the variance in the column that k-means splits; for a normal column it is 2 / pi
LEAST_CUT_GAIN = 0.2  # in nats a row. A skewed cluster gains nearly this by being cut in two
CUT_ROWS_A_COMPONENT = 64
CUT_VALUES = 2**20
IDLE_GAIN = 1e-9  # the nats a row that are put down to the split of a Gaussian
LEAST_MERGING_LOSS = 1e-6  # as a share of the bound on what merging two Gaussians loses
ROWS_TO_TRUST = 16  # a cluster's variance counts by half when it rests on this many rows
LEAST_REPAIR_GAIN = 1e-3  # in nats for each row and column
PRICING_ROWS = 2**12  # on which the cost of a repair is measured
PRICED_PARTNERS = 2  # of each component that might be merged
MOST_MOVES = 128  # in one repair
MOST_REPAIRS = 20

# Stopping. A pass must gain this many nats for each row and column, times the root of its terms, within the limits.
TOLERANCE_A_ROOT_TERM = 1e-8
CHANCE_SHARE = 4e-3  # of what Gaussians' parameters would gain by fitting mere chance. A smaller gain means nothing
LEAST_TOLERANCE = 1e-6
MOST_TOLERANCE = 5e-4
MOST_CORRELATED_TOLERANCE = 5e-5  # full covariances go on gaining, slowly, for far longer
LISTED_TOLERANCE_SHARE = 0.4  # since passes over shortlists are cheaper
SECOND_STEP_SHARE = 0.25  # of the first step's gain, that the second usually has
OVERFITTING_SHARE = 1 / 8  # K components gain about K / n by fitting mere noise, so this share of that raises the limit

# The search over families and sizes.
SEARCHED_VALUES = 2**20  # in its sample
SEARCHED_ROWS = 2_000, 20_000  # at least and at most
COVARIANCE_PARAMETERS_A_ROW = 2  # a model with more is left out. BIC would count on far more rows than there are
SEARCHED_ROWS_A_COMPONENT = 10  # with fewer, BIC finds clusters in mere noise
SEARCH_LEAVES = 96  # of a tree of partitions
SEARCH_LAP = 4  # the passes that each start gets
SHARED_PARTITIONS = 2  # of each size, that other families start from
SEARCH_TOLERANCE = 1e-3  # in nats a row
SEARCH_LEADERS = 12
LEADERS_TOLERANCE = 2e-5

# Streams.
YOUNG_ROWS = 2**11  # the start is found again whenever a stream doubles, until it has this many rows
YOUNG_ROWS_A_COMPONENT = 32
SUMMARY_CLUSTERS = 128  # meanwhile its rows are summarised by this many clusters, or two for each component
SUMMARY_VALUES = 2**22  # or fewer, if their covariances would take more than this
ROWS_A_SUMMARY_CLUSTER = 4  # at least, so that the summary is not the rows themselves
FORGETTING = 3  # a row counts as its place among its component's rows, to this power less one
ROWS_A_GIVEN_COMPONENT = 16  # what given parameters count for, or a small first batch would wipe them out

# Truncation.
SHORTLIST_NATS = 8.0  # below its best, within which a row remembers a component
SHORTLIST_NATS_A_COLUMN = 0.2
STALE_SHARE = 0.5  # of the last gain, or of the tolerance, that old shortlists may lose
FEWEST_SHORTLISTED_ROWS = 2**13
MOST_SHORTLISTED_PAIRS = 2**23
MOST_UNTRUNCATED = 1024  # components
PROBE_ROWS = 1024
ALLOWED_LOSS = 0.005  # in nats for each row and column, which is 1% of k-means' inertia
