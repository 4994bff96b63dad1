-- Version 1. docs/library.md describes the columns.

CREATE TABLE scorer (
    folder BLOB,  -- NULL for the bundled model
    listeners TEXT NOT NULL,
    any_sound INTEGER NOT NULL,
    model TEXT NOT NULL
);

-- The folders that were given, and the drives and links below them. Any of these may be unplugged.
CREATE TABLE places (path BLOB PRIMARY KEY, is_given INTEGER NOT NULL);

CREATE TABLE songs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    checksum BLOB NOT NULL,
    model TEXT NOT NULL,
    error TEXT,
    title TEXT NOT NULL,
    artist TEXT NOT NULL,
    words TEXT NOT NULL,
    valence REAL,
    arousal REAL,
    familiarity REAL,
    valence_low REAL,
    valence_high REAL,
    arousal_low REAL,
    arousal_high REAL,
    music REAL,
    reason TEXT,
    amazement REAL,
    solemnity REAL,
    tenderness REAL,
    nostalgia REAL,
    calmness REAL,
    power REAL,
    joyful_activation REAL,
    tension REAL,
    sadness REAL,
    seconds REAL,
    peak_start REAL
);
CREATE INDEX songs_by_content ON songs (size, checksum);
CREATE INDEX songs_by_model ON songs (model);

-- These stand apart, so that a search reads neither unless it must.
CREATE TABLE embeddings (id INTEGER PRIMARY KEY REFERENCES songs ON DELETE CASCADE, data BLOB NOT NULL);
CREATE TABLE timelines (id INTEGER PRIMARY KEY REFERENCES songs ON DELETE CASCADE, data BLOB NOT NULL);
