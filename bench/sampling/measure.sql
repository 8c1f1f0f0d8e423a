-- Measures SQLite, as a forum: other tables and statements than those that train it.
CREATE TABLE serial(k INTEGER PRIMARY KEY);
WITH RECURSIVE step(k) AS (VALUES (1) UNION ALL SELECT k + 1 FROM step LIMIT 2000) INSERT INTO serial SELECT * FROM step;
CREATE TABLE member(id INTEGER PRIMARY KEY, handle TEXT NOT NULL, karma INTEGER);
CREATE UNIQUE INDEX member_by_handle ON member(handle);
CREATE TABLE post(id INTEGER PRIMARY KEY, author INTEGER, topic INTEGER, parent INTEGER, score INTEGER, body TEXT);
CREATE INDEX post_by_topic ON post(topic, score);
CREATE INDEX post_by_author ON post(author);
CREATE TABLE tag(word TEXT, topic INTEGER, uses INTEGER, PRIMARY KEY (word, topic)) WITHOUT ROWID;
CREATE VIEW signed AS SELECT post.*, handle FROM post LEFT JOIN member ON member.id = author;
INSERT INTO member SELECT k, 'user' || (k * 271 % 1009), k % 50 FROM serial WHERE k <= 500;
INSERT INTO post SELECT k, 1 + k * 17 % 500, k * 7 % 250, nullif(k / 3, 0), k * k % 41 - 9,
    printf('post %d says %s', k, replace(hex(k * 977), '3', 'ab ')) FROM serial;

SELECT printf('
    SELECT handle, length(body), score FROM signed WHERE topic = %d AND score >= 0 ORDER BY score DESC, id LIMIT 5;
    INSERT INTO post(author, topic, score, body) SELECT id, %d, 1, ''a reply'' FROM member WHERE handle = ''user%d'';
    INSERT INTO tag VALUES (''tag%d'', %d, 1) ON CONFLICT DO UPDATE SET uses = uses + 1;
    UPDATE post SET score = score + 1, body = body || '' (edited)'' WHERE id = %d OR id = %d;
    SELECT coalesce(sum(score), 0), min(id) FROM post WHERE author = %d;',
    k, k, k * 271 % 1009, k % 9, k % 20, k * 3, k * 7, k) AS sql
FROM serial WHERE k <= 220;

SELECT topic, count(*), max(score), group_concat(DISTINCT author % 7) FROM post GROUP BY topic ORDER BY 2 DESC, 1 LIMIT 30;
SELECT handle, (SELECT avg(score) FROM post WHERE author = member.id) AS mean FROM member WHERE karma > 20 ORDER BY mean, id;
SELECT a.id FROM post a JOIN post b ON b.id = a.parent WHERE a.score > b.score + 25 UNION SELECT topic FROM tag WHERE uses > 1;
DELETE FROM post WHERE body GLOB '*ab 9*' AND score < 0;
SELECT CASE WHEN score < 0 THEN 'low' ELSE 'high' END, count(*) FROM post GROUP BY 1;
