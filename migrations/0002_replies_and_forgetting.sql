-- Replies

-- The Discord message that a post replies to, where that is known.
ALTER TABLE posts ADD COLUMN replied_to INTEGER;
CREATE INDEX posts_by_replied_to ON posts (replied_to) WHERE replied_to IS NOT NULL;

-- Posts of up to four words, such as "good night". They are said too often to have a witness.
-- The index has a section for each 262,144 numbers, so that a commit of a large import rewrites only one.
CREATE INDEX short_posts ON posts (number >> 18, words) WHERE length(words) <= 16;

-- Archives

-- The sources of one import share the id of its first. NULL for channels, and for what 1.0.0 imported.
ALTER TABLE sources ADD COLUMN import INTEGER;
-- 1 if the archive speaks only when it, or one of its authors, is asked for.
ALTER TABLE sources ADD COLUMN on_request INTEGER NOT NULL DEFAULT 0;
-- 1 for an export from Discord that does not tell its channel.
ALTER TABLE sources ADD COLUMN unplaced INTEGER NOT NULL DEFAULT 0;
-- Where an admin lets an export feed if its channel cannot be found: NULL for nowhere,
-- 0 for everywhere, or the channel whose audience it takes.
ALTER TABLE sources ADD COLUMN stand_in INTEGER;

UPDATE sources SET unplaced = 1
WHERE archive IS NOT NULL AND channel IS NULL AND id IN (
    SELECT source FROM totals JOIN authors ON authors.id = author WHERE user > 0
    UNION SELECT source FROM posts WHERE message IS NOT NULL
    UNION SELECT source FROM spare_messages
);

-- Some exports from Discord have no message ids. Such a post and its message are twins, and count once.
-- `written` is its time in Unix seconds. `twin_key` is that too if it is exact, or else its fingerprint.
ALTER TABLE posts ADD COLUMN written INTEGER;
ALTER TABLE posts ADD COLUMN twin_key INTEGER;
CREATE INDEX posts_by_twin_key ON posts (twin_key, written) WHERE twin_key IS NOT NULL;

-- The digests of an import's posts that are stored as their twins, so that feeding again knows them.
CREATE TABLE twin_digests (source INTEGER NOT NULL, digest INTEGER NOT NULL);

-- Forgetting

-- A phrase that ends in a star blocks every word that begins so, and has the star in its key.
UPDATE blocked_phrases SET squeezed = squeezed || '*' WHERE phrase GLOB '*[^* ][*]';

-- Events can arrive late or twice, so no copy of a message older than its version here is learned.
-- Only the latest edits and deletions are kept. `message_versions` keeps what is never to be learned again.
CREATE TABLE recent_versions (
    number  INTEGER PRIMARY KEY,  -- counts up, so that the oldest rows can go
    message INTEGER NOT NULL UNIQUE,
    version INTEGER NOT NULL      -- the time of the last edit in milliseconds; 2^62 once deleted
);

-- Posts that an admin had forgotten, which no import brings back. A fingerprint is a hash of a post's words.
-- A post from Discord has a second row, with its author and, in place of the hash, the second it was written.
CREATE TABLE forgotten_posts (
    fingerprint INTEGER NOT NULL,
    user        INTEGER NOT NULL,  -- the member who was forgotten, or 0 if the text was
    PRIMARY KEY (fingerprint, user)
) WITHOUT ROWID;

-- When a whole archive, a whole place or (with neither) everything was forgotten. A restore repeats these,
-- and no import brings back what was said in such a place before.
CREATE TABLE forgotten_sources (
    archive_key INTEGER,  -- a hash of the name
    place       INTEGER,
    import      INTEGER,  -- only this import of the archive
    time        REAL NOT NULL DEFAULT ((julianday('now') - 2440587.5) * 86400)  -- in Unix seconds
);
