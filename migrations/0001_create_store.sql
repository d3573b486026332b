-- One server's store. Every count here follows from `posts`; `markov-bot check` proves it.

-- Goes up with each change that a reader can see, so that caches know when they are stale.
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);

-- Where posts came from: a channel, or what one import added to an archive.
-- An export of Discord channels gets a source per channel, which the audience rule then covers.
CREATE TABLE sources (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    archive     TEXT,
    channel     INTEGER,
    server      INTEGER,  -- for an export, the server that it says the channel is in
    -- Only 'ready' sources are read. That lets imports and removals work in short transactions.
    state       TEXT NOT NULL CHECK (state IN ('staged', 'ready', 'dropped')),
    last_number INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX channel_sources ON sources (channel) WHERE archive IS NULL AND state = 'ready';

-- A member (user, no name), an archive's author (name, no user), or both.
CREATE TABLE authors (
    id       INTEGER PRIMARY KEY,
    user     INTEGER NOT NULL,  -- 0 if unknown
    name     TEXT NOT NULL,
    name_key INTEGER NOT NULL
);
CREATE INDEX authors_by_name ON authors (name_key, user);
CREATE INDEX authors_by_user ON authors (user) WHERE user > 0;

-- The only place that holds the text of words. Rows are appended, and erased by overwriting them
-- in place: deleting rows makes SQLite move their neighbours, and even with secure_delete a move
-- can leave a copy behind that outlives the word. Id 0 is never used: it is the edge of a post.
CREATE TABLE words (
    id   INTEGER PRIMARY KEY,
    text TEXT NOT NULL
);

CREATE TABLE word_uses (
    word INTEGER PRIMARY KEY,
    -- 47 bits of a hash that ignores case, accents and punctuation, then 16 of the exact spelling.
    key  INTEGER NOT NULL,
    uses INTEGER NOT NULL
);
CREATE INDEX words_by_key ON word_uses (key);

CREATE TRIGGER erase_unused_word AFTER UPDATE OF uses ON word_uses WHEN new.uses = 0 BEGIN
    UPDATE words SET text = zeroblob(length(CAST(text AS BLOB))) WHERE id = new.word;
    DELETE FROM word_uses WHERE word = new.word;
END;

-- One record per learned post, so that forgetting subtracts exactly what was added.
CREATE TABLE posts (
    source  INTEGER NOT NULL,
    number  INTEGER NOT NULL,  -- counts up within the source
    author  INTEGER,
    digest  INTEGER,           -- recognises the post when it is fed or heard again
    message INTEGER,           -- the Discord message id
    place   INTEGER,           -- the channel or thread where it was said
    words   BLOB NOT NULL,     -- word ids, four bytes each, little-endian
    PRIMARY KEY (source, number)
) WITHOUT ROWID;
CREATE INDEX posts_by_author ON posts (author) WHERE author IS NOT NULL;
CREATE UNIQUE INDEX posts_by_message ON posts (message) WHERE message IS NOT NULL;
CREATE INDEX posts_by_place ON posts (place, message) WHERE place IS NOT NULL;

-- Messages that an import brought while another archive held them. A message counts once, and
-- passes to this source if that archive is removed.
CREATE TABLE spare_messages (
    source  INTEGER NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (message, source)
) WITHOUT ROWID;

CREATE TABLE first_words (
    word   INTEGER NOT NULL,
    source INTEGER NOT NULL,
    count  INTEGER NOT NULL,
    PRIMARY KEY (word, source)
) WITHOUT ROWID;

CREATE TRIGGER drop_unused_first_word AFTER UPDATE ON first_words WHEN new.count = 0 BEGIN
    DELETE FROM first_words WHERE word = new.word AND source = new.source;
END;

-- How often `previous word next` occurred. With `word` first, one range holds the one-word chain
-- in both directions; with `source` last, a step is one look-up however many channels there are.
CREATE TABLE transitions (
    word     INTEGER NOT NULL,
    previous INTEGER NOT NULL,  -- 0 at the start of a post
    next     INTEGER NOT NULL,  -- 0 at the end of a post
    source   INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    -- The sum of the numbers of the posts counted. It survives subtraction, and where the count
    -- is 1 it names the post: the copy check and the backward walk need no other index.
    witness  INTEGER NOT NULL,
    PRIMARY KEY (word, previous, next, source)
) WITHOUT ROWID;

CREATE TRIGGER drop_unused_transition AFTER UPDATE ON transitions
WHEN new.count = 0 AND new.witness = 0 BEGIN
    DELETE FROM transitions
    WHERE word = new.word AND previous = new.previous AND next = new.next AND source = new.source;
END;

-- Sizes and letter pairs per author and source. Author 0 stands for the whole source.
CREATE TABLE totals (
    author     INTEGER NOT NULL,
    source     INTEGER NOT NULL,
    posts      INTEGER NOT NULL,
    words      INTEGER NOT NULL,
    vowels     INTEGER NOT NULL,
    consonants INTEGER NOT NULL,
    cc         INTEGER NOT NULL,
    cv         INTEGER NOT NULL,
    vc         INTEGER NOT NULL,
    vv         INTEGER NOT NULL,
    uncounted  INTEGER NOT NULL,  -- letters of other scripts
    PRIMARY KEY (author, source)
) WITHOUT ROWID;

CREATE TRIGGER drop_unused_total AFTER UPDATE ON totals WHEN new.posts = 0 BEGIN
    DELETE FROM totals WHERE author = new.author AND source = new.source;
    DELETE FROM authors
    WHERE id = new.author AND NOT EXISTS (SELECT 1 FROM totals WHERE author = new.author);
END;

-- Events can arrive late or twice. No copy of a message older than its version here is learned.
CREATE TABLE message_versions (
    message INTEGER PRIMARY KEY,
    version INTEGER NOT NULL  -- the time of the last edit in milliseconds; 2^62 once deleted
);
CREATE TABLE deleted_places (place INTEGER PRIMARY KEY);

-- Times are Discord ids. A row outlives the opt-in, so that what was said meanwhile is never learned.
CREATE TABLE opt_outs (user INTEGER NOT NULL, since INTEGER NOT NULL, until INTEGER);
CREATE INDEX opt_outs_by_user ON opt_outs (user);
CREATE UNIQUE INDEX current_opt_outs ON opt_outs (user) WHERE until IS NULL;

CREATE TABLE blocked_phrases (squeezed TEXT PRIMARY KEY, phrase TEXT NOT NULL) WITHOUT ROWID;

-- The server's preferences, and how far the bot has read. Values are JSON.
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- For people: the counts with their words spelled out. NULL is the edge of a post.
CREATE VIEW first_word_counts AS
SELECT words.text AS word, sum(count) AS count
FROM first_words JOIN words ON words.id = first_words.word
WHERE source IN (SELECT id FROM sources WHERE state = 'ready')
GROUP BY first_words.word;

CREATE VIEW transition_counts AS
SELECT p.text AS previous, w.text AS word, n.text AS next, sum(count) AS count
FROM transitions AS t
JOIN words AS w ON w.id = t.word
LEFT JOIN words AS p ON p.id = t.previous
LEFT JOIN words AS n ON n.id = t.next
WHERE source IN (SELECT id FROM sources WHERE state = 'ready')
GROUP BY t.word, t.previous, t.next;
