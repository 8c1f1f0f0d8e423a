-- Trains SQLite, as a shop: small transactions, and then reports.
CREATE TABLE n(i INTEGER PRIMARY KEY);
WITH RECURSIVE up(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM up WHERE i < 1500) INSERT INTO n SELECT i FROM up;
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, city TEXT, balance REAL DEFAULT 0);
CREATE TABLE item(id INTEGER PRIMARY KEY, title TEXT, price REAL, stock INTEGER CHECK (stock > -1000));
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer REFERENCES customer, item REFERENCES item, amount INT, day TEXT);
CREATE INDEX sale_by_customer ON sale(customer, day);
CREATE INDEX sale_by_item ON sale(item);
CREATE TRIGGER sold AFTER INSERT ON sale BEGIN UPDATE item SET stock = stock - new.amount WHERE id = new.item; END;
INSERT INTO customer(name, city) SELECT printf('customer %x', i * 7919), 'city ' || (i % 23) FROM n WHERE i <= 400;
INSERT INTO item SELECT i, 'item ' || hex(i * 31), (i * 37 % 900) / 10.0, 100 FROM n WHERE i <= 300;
INSERT INTO sale SELECT i, 1 + i * 13 % 400, 1 + i * i % 300, 1 + i % 4, date('2020-01-01', i % 365 || ' days') FROM n;

SELECT printf('
    BEGIN;
    INSERT INTO sale(customer, item, amount, day) VALUES (%d, %d, 2, ''2021-01-01'');
    UPDATE customer SET balance = balance + (SELECT 2 * price FROM item WHERE id = %d) WHERE name = ''customer %x'';
    SELECT title, amount * price FROM sale JOIN item ON item.id = item WHERE customer = %d ORDER BY day DESC LIMIT 3;
    SELECT count(*), max(day) FROM sale WHERE item IN (%d, 7) AND amount BETWEEN 2 AND 3;
    DELETE FROM sale WHERE id = %d;
    COMMIT;', i, i, i, i * 7919, i, i, i * 5) AS sql
FROM n WHERE i <= 200;

SELECT city, count(DISTINCT item), round(sum(amount * price), 2)
FROM sale JOIN customer ON customer.id = customer JOIN item ON item.id = item GROUP BY city ORDER BY 3 DESC;
SELECT substr(day, 1, 7) AS month, avg(amount) FROM sale GROUP BY month HAVING count(*) > 10;
SELECT name FROM customer WHERE name LIKE '%a%' AND NOT EXISTS (SELECT 1 FROM sale WHERE customer = customer.id AND amount = 4);
SELECT upper(title), rank() OVER (ORDER BY stock) FROM item WHERE price > 40;
