// What Python hands to the kernels. structs.py reads these declarations, so keep a field to a line.
// "Wide" numbers are in fixed point, in units of WIDE_UNIT.

struct Wiring {
  int n_words;
  int n_topics;
  int n_levels;             // No edge joins two topics of one level.
  const int* level_starts;  // How many topics are below each.
  const int* levels;        // By topic.
  const int* edge_starts;   // By child.
  const int* parents;       // As topics, which are numbered from 0.
};

struct Tables {
  float* weights;
  float* lifts;     // log(1 + weight / leak), which with the weight bounds what an edge can gain
  float* leaks;
  float* heaviest;  // Of each node's incoming weights.
  float* top_odds;  // A topic's, with all its parents on.
  float* word_costs;
  float* topic_costs;
  int* spontaneous;   // The topics that might be on in a row with nothing below them.
  long long* totals;  // Wide, by `Total`.
};

struct TableJob {
  Wiring net;
  Tables tables;
  const float* parameters;
  const int* ties;
  long long* outgoing;  // Wide, by `Outgoing` and topic.
};

struct Rows {
  int count;
  float power;  // Of the exposures, which scales the edges into words.
  const long long* ids;
  const long long* starts;
  const int* words;
  const long long* gap_starts;
  const int* gaps;
  const double* exposures;
};

// Items for each row, wherever its block found room. If `used` ends past `room`, some are missing.
struct Listing {
  long long room;
  long long* used;
  long long* firsts;
  int* counts;
  int* items;
};

struct Plan {
  int finds_state;
  float temperature;
  unsigned key;
  int prunes;
  int sweeps;
  float damping;
  float tolerance;
  int polishes;
  int vi_rounds;
  int vi_everywhere;
  int vi_sweeps;
  int vi_refits;
  float vi_tolerance;
};

// Room for tables that are too large for shared memory. It is null for others.
struct Spill {
  long long bytes_a_block;
  unsigned char* memory;
};

// Each block's own room, for rows whose length is from `shortest` to `longest`.
struct Scratch {
  int shortest;
  int longest;
  int link_room;
  unsigned char* links;
  unsigned char* factors;
  int* reached;       // The topics that the row has written to, each in its level's stretch.
  long long* spared;  // Wide, by topic: what unobserved leaves take off its cost.
};

// Whatever is null is not wanted.
struct Answers {
  double* log_joints;
  double* bounds;
  Listing states;
  Listing probable;
  float* probabilities;
  float least_probability;
  long long* credits;  // Wide, by theta.
  long long* chances;  // Wide: how often each topic is on, the rows, and the same, scaled.
};

struct InferenceJob {
  Wiring net;
  Tables tables;
  Rows rows;
  Plan plan;
  Scratch scratch;
  Spill spill;
  Answers answers;
  const unsigned char* initial_states;
  int* next_row;
};

struct GradientJob {
  Wiring net;
  const int* ties;
  const long long* credits;
  const long long* chances;
  int n_rows;
  const double* elbos;
  int n_parameters;
  long long* gradient;  // Wide, by parameter, and then the Elbo and the topics that are on.
};

// Rows with their topics. inference/statistics.py says what entries and their marks are.
struct Entries {
  int n_words;
  int n_topics;
  Rows rows;
  Listing states;
  unsigned short* word_marks;
  unsigned short* topic_marks;
  int* next_row;
};

struct CreditJob {
  Entries entries;
  Spill spill;
  const int* edge_starts;
  const int* parents;
  const float* weights;
  const float* leaks;
  long long* by_edge;
  long long* by_leak;
  long long* times_on;
  long long* exposure_on;
  long long* missed_by_edge;
  long long* missed_by_leak;
  long long* worth;
  long long* log_odds;
};

struct RuleJob {
  Entries entries;
  Spill spill;
  int n_new_topics;
  const int* vote_starts;  // By event.
  const int* voted;
  const int* votes;
  const int* thresholds;
  Listing found;
};

// The cells that are not zero, in a hash table with open addressing.
struct CellTable {
  int n_slots;
  long long* keys;  // 0 for a free slot, or else the line plus one, above the column's 32 bits.
  long long* values;
  long long* count;  // Of the slots taken. With no slots, of the cells that the rows could make.
};

struct MeetingJob {
  Entries entries;
  const int* lines;        // Each event's line of the table, or -1.
  const unsigned* limits;  // By line.
  unsigned salt;
  int first_node;
  int stop_node;
  CellTable table;
};

struct DrainJob {
  CellTable table;
  int n_nodes;  // The two columns after theirs are always kept.
  int least;
  int* count;
  int* lines;
  int* columns;
  long long* values;
};
