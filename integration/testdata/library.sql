-- A schema with what makes a move hard: triggers that write another table, call a function, or depend on their order;
-- foreign keys in a cycle, and cascades; views on views; routines; an event; a definer; and a column that MySQL 8 reserves.
CREATE DATABASE lib CHARACTER SET latin1;
CREATE USER librarian IDENTIFIED BY 'librarian-secret';
CREATE USER borrower IDENTIFIED BY 'borrower-secret';
GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE, TRIGGER ON lib.* TO librarian;
USE lib;
SET foreign_key_checks = 0;
CREATE TABLE branch (
  id INT AUTO_INCREMENT PRIMARY KEY, manager INT NOT NULL,
  CONSTRAINT branch_manager FOREIGN KEY (manager) REFERENCES clerk (id) ON UPDATE CASCADE);
CREATE TABLE clerk (
  id INT AUTO_INCREMENT PRIMARY KEY, branch INT NOT NULL, favourite INT,
  CONSTRAINT clerk_branch FOREIGN KEY (branch) REFERENCES branch (id) ON UPDATE CASCADE,
  CONSTRAINT clerk_favourite FOREIGN KEY (favourite) REFERENCES book (id) ON DELETE SET NULL);
CREATE TABLE book (
  id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(40) NOT NULL, `rank` INT NOT NULL DEFAULT 0, branch INT NOT NULL,
  CONSTRAINT book_branch FOREIGN KEY (branch) REFERENCES branch (id) ON UPDATE CASCADE);
CREATE TABLE catalogue (book INT PRIMARY KEY, title VARCHAR(40) NOT NULL, FULLTEXT (title));
CREATE TABLE loan (
  id INT AUTO_INCREMENT PRIMARY KEY, book INT NOT NULL, fee INT NOT NULL DEFAULT 0,
  FOREIGN KEY (book) REFERENCES book (id) ON DELETE CASCADE);
INSERT INTO branch VALUES (1, 1);
INSERT INTO clerk VALUES (1, 1, NULL);
SET foreign_key_checks = 1;

CREATE DEFINER = librarian FUNCTION base_fee(of_book INT) RETURNS INT READS SQL DATA
  RETURN (SELECT 10 + `rank` FROM lib.book WHERE id = of_book);
CREATE DEFINER = librarian PROCEDURE lend(wanted VARCHAR(40))
  BEGIN INSERT INTO loan (book) SELECT id FROM book WHERE title = wanted; END;
CREATE DEFINER = librarian TRIGGER book_listed AFTER INSERT ON book FOR EACH ROW
  BEGIN
    DECLARE listed VARCHAR(40) DEFAULT CONCAT(NEW.title, ' (café''s)');
    INSERT INTO lib.catalogue VALUES (NEW.id, listed);
  END;
CREATE DEFINER = librarian TRIGGER book_unlisted AFTER DELETE ON book FOR EACH ROW DELETE FROM catalogue WHERE book = OLD.id;
CREATE DEFINER = librarian TRIGGER a_doubles BEFORE INSERT ON loan FOR EACH ROW SET NEW.fee = 2 * NEW.fee;
CREATE DEFINER = librarian TRIGGER b_charges BEFORE INSERT ON loan FOR EACH ROW PRECEDES a_doubles SET NEW.fee = base_fee(NEW.book);
CREATE DEFINER = librarian VIEW lent AS SELECT title, fee FROM book JOIN loan ON loan.book = book.id;
CREATE DEFINER = librarian VIEW income AS SELECT SUM(fee) AS total FROM lent;
CREATE DEFINER = librarian VIEW shelf AS SELECT title, manager FROM book JOIN branch ON branch.id = book.branch;
CREATE DEFINER = librarian EVENT amnesty ON SCHEDULE EVERY 1 YEAR STARTS '2037-01-01' DO DELETE FROM loan;
GRANT SELECT (title), UPDATE (`rank`) ON lib.book TO borrower;
GRANT SELECT ON lib.income TO borrower;
GRANT EXECUTE ON PROCEDURE lib.lend TO borrower;

INSERT INTO book (title, branch) VALUES ('first', 1), ('withdrawn', 1);
DELETE FROM book WHERE title = 'withdrawn';
CALL lend('first');
