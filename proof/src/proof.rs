//! Making a proof, and checking one.

use std::borrow::{Borrow, Cow};
use std::path::Path;
use std::sync::Arc;

use onn_model::{Model, Noise, Plan, Reveal};
use zeroize::Zeroizing;

use crate::argument::{Channel, Field, Item, Messages, Session};
use crate::cache::Cached;
use crate::cheat::Cheat;
use crate::commitment::blinders;
use crate::parameters::Parameters;
use crate::program::Program;
use crate::sampling::noise::{Added, Flip, Pledges};
use crate::{Commitment, Error, Proven, Question, Result, Sample, check};

/// A model with its commitment, ready for any number of proofs. `M` is a [`Model`], or points to one.
pub struct Prover<M> {
    pub(crate) model: M,
    pub(crate) commitment: Arc<Commitment>,
    pub(crate) blinders: Zeroizing<Vec<Field>>,
}

/// A proof of answers with noise, which waits for its client's coin. It can be finished only once.
pub struct Pledged<'a> {
    model: &'a Model,
    samples: &'a [Sample],
    statement: Statement,
    noise: Noise,
    pledges: Pledges,
    rows: Vec<Item>,
    /// Those of the model, and then those of the pledge.
    blinders: Zeroizing<Vec<Field>>,
}

/// A proof that no one has checked yet. It holds all that its verifier needs, apart from the samples.
#[derive(Clone)]
pub struct Proof {
    pub(crate) statement: Statement,
    pub(crate) tokenizer: Option<Vec<u8>>,
    pub(crate) messages: Messages,
}

#[derive(Clone)]
pub struct Statement {
    pub commitment: Arc<Commitment>,
    pub question: Question,
    pub sample_count: usize,
    pub samples_digest: [u8; 32],
    pub flip: Option<Flip>,
}

impl<M: Borrow<Model>> Prover<M> {
    /// Commits to the model, at the cost of one or two point additions for each weight.
    ///
    /// # Errors
    ///
    /// If its plan is beyond the [`limits`](crate::limits).
    pub fn new(model: M) -> Result<Self> {
        Self::with_cache(model, None)
    }

    /// The same, but the commitment is kept in a `cache` folder if that can be written.
    ///
    /// # Errors
    ///
    /// As [`Prover::new`].
    pub fn with_cache(model: M, cache: Option<&Path>) -> Result<Self> {
        let own = model.borrow();
        let identity = own.identity(&[]);
        let parameters = Parameters::new(own.plan(), Some(own.weights()));
        let blinders = blinders(&identity, parameters.rows);
        let cached = cache.map(|cache| Cached::new(cache, identity.key("onn commitment cache")));
        let commitment = match cached.as_ref().and_then(|cached| cached.read(own.plan())) {
            Some(commitment) => commitment,
            None => {
                // This checks the plan's limits.
                Program::new(own.plan(), Question::Answers(Reveal::Label))?;
                let commitment = Commitment::new(own.plan(), &parameters, &blinders)?;
                if let Some(cached) = cached {
                    // A cache that cannot be written costs only time.
                    cached.write(&commitment).ok();
                }
                commitment
            }
        };
        Ok(Self {
            model,
            commitment: Arc::new(commitment),
            blinders,
        })
    }

    /// What its proofs are about.
    pub fn commitment(&self) -> &Commitment {
        &self.commitment
    }

    /// Answers the `question` about these `samples`.
    ///
    /// # Errors
    ///
    /// If the question or a sample does not suit the model, or is beyond the [`limits`](crate::limits).
    pub fn prove(&self, question: Question, samples: &[Sample]) -> Result<Proof> {
        self.prove_with_progress(question, samples, &|_| {})
    }

    /// The same, and tells `progress` how many samples are proved, after each batch of them.
    ///
    /// # Errors
    ///
    /// As [`Prover::prove`].
    pub fn prove_with_progress(
        &self,
        question: Question,
        samples: &[Sample],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Proof> {
        self.prove_with(question, samples, Cheat::default(), progress)
    }

    pub(crate) fn prove_with(
        &self,
        question: Question,
        samples: &[Sample],
        cheat: Cheat,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Proof> {
        self.statement(question, samples)?.prove(
            self.model.borrow(),
            samples,
            &self.blinders,
            None,
            cheat,
            progress,
        )
    }

    /// Starts a proof of answers with that `noise`, by pledging the words that it is drawn from.
    ///
    /// # Errors
    ///
    /// As [`Prover::prove`], or if the noise does not suit the model.
    pub fn pledge<'a>(
        &'a self,
        reveal: Reveal,
        noise: Noise,
        samples: &'a [Sample],
    ) -> Result<Pledged<'a>> {
        let model = self.model.borrow();
        let statement = self.statement(Question::Answers(reveal), samples)?;
        let pledges = Pledges::new(model.plan(), noise, samples.len(), true)?;
        let (rows, mut blinders) = pledges.commit();
        blinders.splice(..0, self.blinders.iter().copied());
        Ok(Pledged {
            model,
            samples,
            statement,
            noise,
            pledges,
            rows,
            blinders,
        })
    }

    fn statement(&self, question: Question, samples: &[Sample]) -> Result<Statement> {
        let plan = self.commitment.plan();
        question.check(plan)?;
        Ok(Statement {
            commitment: self.commitment.clone(),
            question,
            sample_count: samples.len(),
            samples_digest: question.digest(plan, samples)?,
            flip: None,
        })
    }
}

impl Pledged<'_> {
    /// The pledge, which the client must have before it shows its coin.
    pub fn message(&self) -> &[u8] {
        self.rows.as_flattened()
    }

    /// Draws the noise with the client's `coin`, and proves the answers.
    ///
    /// # Errors
    ///
    /// If the proof is beyond the [`limits`](crate::limits).
    pub fn prove(self, coin: [u8; 32]) -> Result<Proof> {
        self.prove_with(coin, Cheat::default())
    }

    pub(crate) fn prove_with(self, coin: [u8; 32], cheat: Cheat) -> Result<Proof> {
        let flip = Some(Flip {
            noise: self.noise,
            pledge: self.rows,
            coin,
        });
        let statement = Statement {
            flip,
            ..self.statement
        };
        statement.prove(
            self.model,
            self.samples,
            &self.blinders,
            Some(&self.pledges),
            cheat,
            &|_| {},
        )
    }
}

impl Proof {
    /// The model that it is about. Compare its fingerprint with the one that the owner published.
    pub fn commitment(&self) -> &Commitment {
        &self.statement.commitment
    }

    /// What it answers.
    pub fn question(&self) -> Question {
        self.statement.question
    }

    /// That on its answers. Only whoever [flipped the coin](Proof::follows) knows that it was drawn fairly.
    pub fn noise(&self) -> Option<Noise> {
        Some(self.statement.flip.as_ref()?.noise)
    }

    /// Whether its noise was drawn from this `pledge` and this `coin`.
    pub fn follows(&self, pledge: &[u8], coin: &[u8; 32]) -> bool {
        self.statement
            .flip
            .as_ref()
            .is_some_and(|flip| flip.pledge.as_flattened() == pledge && flip.coin == *coin)
    }

    /// The file of the tokenizer that the plan names, if the prover has attached it.
    pub fn tokenizer(&self) -> Option<&[u8]> {
        self.tokenizer.as_deref()
    }

    /// What the committed model makes of these `samples`. Check its fingerprint first: the model is the
    /// prover's choice, and the largest take minutes and gigabytes.
    ///
    /// # Errors
    ///
    /// If the proof is of other samples, has noise, or does not hold.
    pub fn verify(&self, samples: &[Sample]) -> Result<Proven> {
        self.verify_noisy(samples, None)
    }

    /// The same for answers with noise of that `deviation`. Unless the proof [follows](Proof::follows) your
    /// own coin, its prover may have chosen the noise, within about twelve deviations.
    ///
    /// # Errors
    ///
    /// If the proof is of other samples or other noise, or does not hold.
    pub fn verify_noisy(&self, samples: &[Sample], deviation: Option<f64>) -> Result<Proven> {
        match (self.noise().map(|noise| noise.deviation), deviation) {
            (Some(own), None) => Err(Error::Noisy(own)),
            (None, Some(_)) => Err(Error::NoNoise),
            (Some(own), Some(expected)) if own != expected => {
                Err(Error::OtherNoise { own, expected })
            }
            _ => self.verify_with(samples, Cheat::default()),
        }
    }

    pub(crate) fn verify_with(&self, samples: &[Sample], cheat: Cheat) -> Result<Proven> {
        let statement = &self.statement;
        let plan = statement.commitment.plan();
        if samples.len() != statement.sample_count {
            return Err(Error::OtherCount {
                proved: statement.sample_count,
                given: samples.len(),
            });
        }
        if statement.question.digest(plan, samples)? != statement.samples_digest {
            return Err(Error::OtherSamples);
        }
        let pledges = |flip: &Flip| match Pledges::new(plan, flip.noise, samples.len(), false)? {
            pledges if pledges.rows() == flip.pledge.len() => Ok(pledges),
            _ => Err(Error::Damaged),
        };
        let pledges = statement.flip.as_ref().map(pledges).transpose()?;
        let session = statement.session(Some(&self.messages), &[], cheat);
        let (claims, _) = statement.argue(session, None, samples, pledges.as_ref(), &|_| {})?;
        Ok(claims.read(&statement.plan()?.output))
    }
}

impl Statement {
    /// As it is run, with room for any noise.
    fn plan(&self) -> Result<Cow<'_, Plan>> {
        let committed = self.commitment.plan();
        Ok(match &self.flip {
            Some(flip) => Cow::Owned(flip.noise.widen(committed)?),
            None => Cow::Borrowed(committed),
        })
    }

    fn session<'a>(
        &self,
        messages: Option<&'a Messages>,
        blinders: &[Field],
        cheat: Cheat,
    ) -> Session<'a> {
        let mut parts = vec![
            self.commitment.fingerprint().0.to_vec(),
            minicbor::to_vec((self.question, self.sample_count)).expect("a vector takes them"),
            self.samples_digest.to_vec(),
        ];
        let mut rows = self.commitment.rows.clone();
        if let Some(Flip {
            noise,
            pledge,
            coin,
        }) = &self.flip
        {
            parts.extend([
                minicbor::to_vec(noise).expect("a vector takes it"),
                pledge.concat(),
                coin.to_vec(),
            ]);
            rows.extend(pledge);
        }
        Session::new(Channel::new(&parts, messages), &rows, blinders, cheat)
    }

    fn prove(
        self,
        model: &Model,
        samples: &[Sample],
        blinders: &[Field],
        pledges: Option<&Pledges>,
        cheat: Cheat,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Proof> {
        let session = self.session(None, blinders, cheat);
        let (_, messages) = self.argue(session, Some(model), samples, pledges, progress)?;
        let tokenizer = model.tokenizer().map(|file| file.to_vec());
        let proof = Proof {
            messages: messages.into_owned(),
            statement: self,
            tokenizer,
        };
        proof.check_size()?;
        Ok(proof)
    }

    /// Runs either side. Only the prover has the `model`.
    fn argue<'a>(
        &self,
        mut session: Session<'a>,
        model: Option<&Model>,
        samples: &[Sample],
        pledges: Option<&Pledges>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<(check::Claims, Cow<'a, Messages>)> {
        let plan = self.plan()?;
        let program = Program::new(&plan, self.question)?;
        let parameters = Parameters::new(&plan, model.map(Model::weights));
        let check = |session: &mut Session, noise: &mut Added| {
            check::samples(
                session,
                &program,
                &parameters,
                model,
                samples,
                noise,
                progress,
            )
        };
        // Most steps are short, and a thread of the pool starts one without a system call.
        rayon::scope(|_| {
            let claims = match pledges {
                Some(pledges) => pledges.around(&mut session, parameters.rows, check)?,
                None => check(&mut session, &mut Added::default())?,
            };
            Ok((claims, session.close()?))
        })
    }
}
