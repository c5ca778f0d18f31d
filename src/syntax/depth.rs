//! Tells from the tokens how deep a tree could be.
//!
//! The parser accepts any depth, and even dropping its tree recurses. So the depth has to be known
//! before there is a tree.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::Mode;
use ruff_python_parser::lexer::lex;

/// The inside of one bracket, or the text outside all brackets. Commas divide it into items.
#[derive(Default)]
struct Bracket {
    closer: Option<TokenKind>,
    /// In the current item. Each may add a level to the tree.
    operators: usize,
    /// The depth of the deepest bracket in the current item.
    inner: usize,
    deepest_item: usize,
    /// The commas between a lambda's parameters, and those after `yield`, end no item.
    open_lambdas: usize,
    has_yield: bool,
}

impl Bracket {
    fn depth(&self) -> usize {
        self.deepest_item.max(self.operators + self.inner)
    }
}

/// `None` if the brackets do not match.
pub fn upper_bound(source: &str) -> Option<usize> {
    let mut lexer = lex(source, Mode::Module);
    let (mut level, mut outer) = (Bracket::default(), Vec::new());
    let (mut indents, mut deepest) = (0usize, 0);
    loop {
        let token = lexer.next_token();
        match token {
            TokenKind::EndOfFile => return outer.is_empty().then(|| deepest.max(indents + level.depth())),
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                let closer = match token {
                    TokenKind::Lpar => TokenKind::Rpar,
                    TokenKind::Lsqb => TokenKind::Rsqb,
                    _ => TokenKind::Rbrace,
                };
                level.operators += 1;
                outer.push(std::mem::replace(&mut level, Bracket { closer: Some(closer), ..Bracket::default() }));
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                let depth = (level.closer == Some(token)).then(|| level.depth())?;
                level = outer.pop()?;
                level.inner = level.inner.max(depth);
            }
            TokenKind::Newline | TokenKind::Semi if outer.is_empty() => {
                deepest = deepest.max(indents + std::mem::take(&mut level).depth());
            }
            TokenKind::Comma if level.open_lambdas > 0 || level.has_yield => {}
            TokenKind::Comma => {
                level = Bracket { closer: level.closer, deepest_item: level.depth(), ..Bracket::default() }
            }
            TokenKind::Indent => indents += 1,
            TokenKind::Dedent => indents = indents.saturating_sub(1),
            TokenKind::Colon => level.open_lambdas = level.open_lambdas.saturating_sub(1),
            _ if token.is_operator() || token.is_keyword() => {
                level.operators += 1;
                level.open_lambdas += usize::from(token == TokenKind::Lambda);
                level.has_yield |= token == TokenKind::Yield;
            }
            _ => {}
        }
    }
}
