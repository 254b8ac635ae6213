-- Format 3. Before this runs, format_1.rs has moved the versions that format 1 kept with their steps into the store.

ALTER TABLE steps DROP COLUMN content;
DROP INDEX steps_with_files;
-- `turn_ends` has all that this had.
DROP TABLE turns;
