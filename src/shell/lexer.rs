//! A lenient SQL lexer for statement splitting, syntax highlighting and completion.
//!
//! Unlike the parser's tokenizer, it accepts any text, complete or not, and can resume a token on the next line.
//! The two must agree on where quotes and comments end.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Whitespace,
    Comment,
    String,
    QuotedIdentifier,
    Number,
    Word,
    /// A single punctuation character.
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
}

impl Token<'_> {
    /// Returns whether this token is whitespace or a comment.
    pub fn is_trivia(&self) -> bool {
        matches!(self.kind, TokenKind::Whitespace | TokenKind::Comment)
    }

    /// Returns whether this token is the keyword or symbol `text`, ignoring case.
    pub fn matches(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }
}

/// A token whose terminator has not been read yet.
#[derive(Debug)]
enum OpenToken {
    /// A doubled quote is lexed as two adjacent quoted tokens.
    Quote {
        kind: TokenKind,
        closing_delimiter: String,
    },
    /// `E'…'`, in which a backslash escapes the next character.
    EscapeString,
    Comment {
        depth: usize,
    },
}

#[derive(Debug, Default)]
pub struct Lexer {
    open_token: Option<OpenToken>,
}

/// Returns the tokens of `text`, which is the entire input.
pub fn tokenize(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut lexer = Lexer::default();
    std::iter::from_fn(move || lexer.next_token(&mut text))
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || c.is_whitespace())
}

fn count_prefix_bytes(text: &str, predicate: impl Fn(char) -> bool) -> usize {
    text.find(|c| !predicate(c)).unwrap_or(text.len())
}

impl Lexer {
    /// Returns whether the input read so far ends inside quotes or a block comment.
    pub fn has_open_token(&self) -> bool {
        self.open_token.is_some()
    }

    /// Removes and returns the next token of `text`, which must end at a line end or at the end of the input.
    pub fn next_token<'a>(&mut self, text: &mut &'a str) -> Option<Token<'a>> {
        let first_char = text.chars().next()?;
        let (kind, len) = match self.open_token.take() {
            Some(open_token) => self.scan_to_token_end(open_token, text, 0),
            None => self.scan_token(first_char, text),
        };
        let (token, remainder) = text.split_at(len);
        *text = remainder;
        Some(Token { kind, text: token })
    }

    fn scan_token(&mut self, first_char: char, text: &str) -> (TokenKind, usize) {
        let mut scan_quoted = |kind, len: usize| {
            self.scan_to_token_end(OpenToken::Quote { kind, closing_delimiter: text[..len].into() }, text, len)
        };
        match first_char {
            '\'' => scan_quoted(TokenKind::String, 1),
            '"' | '`' => scan_quoted(TokenKind::QuotedIdentifier, 1),
            '$' => match 1 + count_prefix_bytes(&text[1..], is_word_char) {
                end if text[end..].starts_with('$') => scan_quoted(TokenKind::String, end + 1),
                end => (TokenKind::Word, end),
            },
            'e' | 'E' if text[1..].starts_with('\'') => self.scan_to_token_end(OpenToken::EscapeString, text, 2),
            '-' if text.starts_with("--") => (TokenKind::Comment, count_prefix_bytes(text, |c| c != '\n')),
            '/' if text.starts_with("/*") => self.scan_to_token_end(OpenToken::Comment { depth: 1 }, text, 2),
            '0'..='9' => (TokenKind::Number, count_prefix_bytes(text, |c| is_word_char(c) || c == '.')),
            _ if first_char.is_whitespace() => (TokenKind::Whitespace, count_prefix_bytes(text, char::is_whitespace)),
            _ if is_word_char(first_char) => {
                (TokenKind::Word, count_prefix_bytes(text, |c| is_word_char(c) || c == '$'))
            }
            _ => (TokenKind::Symbol, 1),
        }
    }

    /// Searches `text` from `offset` for the terminator of `open_token`, and returns the token's kind and length.
    /// If there is no terminator, the token spans all of `text` and stays open.
    fn scan_to_token_end(&mut self, mut open_token: OpenToken, text: &str, mut offset: usize) -> (TokenKind, usize) {
        let (kind, end) = match &mut open_token {
            OpenToken::Quote { kind, closing_delimiter } => {
                (*kind, text[offset..].find(&**closing_delimiter).map(|index| offset + index + closing_delimiter.len()))
            }
            OpenToken::EscapeString => loop {
                match &text.as_bytes()[offset..] {
                    [] => break (TokenKind::String, None),
                    [b'\\', _, ..] | [b'\'', b'\'', ..] => offset += 2,
                    [b'\'', ..] => break (TokenKind::String, Some(offset + 1)),
                    _ => offset += 1,
                }
            },
            OpenToken::Comment { depth } => {
                while *depth > 0 && offset < text.len() {
                    (*depth, offset) = match &text.as_bytes()[offset..] {
                        [b'/', b'*', ..] => (*depth + 1, offset + 2),
                        [b'*', b'/', ..] => (*depth - 1, offset + 2),
                        _ => (*depth, offset + 1),
                    };
                }
                (TokenKind::Comment, (*depth == 0).then_some(offset))
            }
        };
        self.open_token = end.is_none().then_some(open_token);
        (kind, end.unwrap_or(text.len()))
    }
}
