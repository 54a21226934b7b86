//! What a query costs under each protocol, from the plan alone.

/// The bytes that a stage must save to be given one more round trip: 40 ms at 100 Mbit/s.
pub const ROUND_TRIP_BYTES: u64 = 500_000;

/// The same for a given model. One with tables sends several times as much for each activation, so
/// it takes a round trip for less.
pub fn round_trip_bytes(has_tables: bool) -> u64 {
    if has_tables {
        ROUND_TRIP_BYTES / 2
    } else {
        ROUND_TRIP_BYTES
    }
}

/// The cost of one query, without the transport's framing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    /// Bytes in both directions, the oblivious transfers included.
    pub bytes: u64,
    /// The same for each operation, and last for the output.
    pub stage_bytes: Vec<u64>,
    /// Round trips, once the session is open and has made its first transfers.
    pub round_trips: usize,
    /// Bytes that a client fetches once per model.
    pub hint_bytes: u64,
    /// About the bytes of memory that a party needs for a batch of any size.
    pub memory: u64,
    /// About the further bytes of memory for each image of a batch.
    pub memory_per_image: u64,
    /// The most bytes that each party keeps of the transfers of a query that was prepared ahead.
    pub memory_ahead: u64,
    /// The most bytes that a client keeps of what the server sent: the tables of one circuit, or the
    /// hint and all that is made from it.
    pub client_memory: u64,
    /// The most bytes for each image that a client sends before an honest server has to read them.
    pub unread_per_image: u64,
}
